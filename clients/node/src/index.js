// CommonJS, so that both `require` and `import` load it on Node 18.
const { Client } = require("./client.js");
const { FullError, InputError, JobFailed, PushManyError, QueueError, RunFailed, WaitTimeout } = require("./errors.js");
const { PermanentError, PutOff } = require("./job.js");
const { serve } = require("./serve.js");

module.exports = {
  Client, FullError, InputError, JobFailed, PermanentError, PushManyError, PutOff, QueueError, RunFailed, WaitTimeout,
  serve,
};
