// What falls to the first process of a container, or the main process of a unit.
#pragma once

namespace queue {

/// When such a process exits, all that it leaves behind is killed. So at its end this gives what it has adopted
/// a TERM and a moment, and a private store stops cleanly. As PID 1, which the kernel shields from
/// signals that it does not handle, it also makes HUP, INT, QUIT and TERM end the program as they would elsewhere.
class InitDuties {
 public:
  InitDuties();
  ~InitDuties();
  InitDuties(const InitDuties&) = delete;
  InitDuties& operator=(const InitDuties&) = delete;
};

}  // namespace queue
