"""Push jobs to queue, and write its warm handlers. The manual's page is docs/clients.md."""
from .client import AsyncClient, Client
from .errors import FullError, InputError, JobFailed, PushManyError, QueueError, RunFailed, WaitTimeout
from .job import Job, PermanentError, PutOff
from .records import JobRecord, NewJob, RunRecord
from .serving import serve, serve_async

__all__ = [
    "AsyncClient", "Client", "FullError", "InputError", "Job", "JobFailed", "JobRecord", "NewJob", "PermanentError",
    "PushManyError", "PutOff", "QueueError", "RunFailed", "RunRecord", "WaitTimeout", "serve", "serve_async",
]
