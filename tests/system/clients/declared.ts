// For `./dev lint js`: the Node library is what its types declare.
import * as implemented from "../../../clients/node/src/index.js";
import type * as declared from "../../../clients/node/types";

implemented satisfies typeof declared;
