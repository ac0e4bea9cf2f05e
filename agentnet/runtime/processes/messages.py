"""How the coordinator, the supervisors and the agent processes start and end."""

from typing import Any

from agentnet.runtime.transport.messages import Message

# On the coordinator's channel a value is [block, payload]; this block number is the supervisor's.
SUPERVISOR = -1


class Prepare(Message):
    """To a supervisor: what to load and compile before it forks. See `Launch`."""

    worker: str
    stages: list[Any]
    memory: int
    pin: bool


class Spawn(Message):
    blocks: list[int]


class Spawned(Message):
    supervisor: int
    pids: dict[int, int]


class SendSignal(Message):
    block: int
    # Numbers differ between systems.
    name: str


class Assign(Message):
    """An agent process's first message. `remote` and `queue` are arguments of `PeerLinks`."""

    block: int
    worker: str
    job: dict[str, Any]
    remote: dict[int, Any]
    queue: int
    # Whether to report the files that users' code uses, and whether to hash them too.
    watches: bool
    hashes: bool


class UsedFiles(Message):
    """Comes before any report of the rounds in which they were used."""

    uses: list[Any]


class Listening(Message):
    addresses: dict[int, Any]


class Connect(Message):
    addresses: dict[int, Any]


class Linked(Message):
    """The block has been told of all its peers."""

    greet: bool


class Ready(Message):
    """The block is built, and waits for `Go`."""


class Go(Message):
    pass


class Finished(Message):
    pass


class Raised(Message):
    """The worker raised a RunStopped with these."""

    status: str
    details: dict[str, Any]


class Exited(Message):
    pid: int
    code: int
    # The files that the process left in its `crash_log_folder`.
    crash_log: dict[str, bytes]


class HostLost(Message):
    why: str


Death = Exited | HostLost
Failure = Raised | Death
