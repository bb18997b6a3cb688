"""The tag that each message and table has on the wire and in storage. A tag never changes, whatever its class is
called, and is never used again for something else."""

from enum import StrEnum, unique


@unique
class Tag(StrEnum):
    # Tables
    SHIP_TABLE = "ship"
    COMMAND_TABLE = "command"
    SNAPSHOT_TABLE = "snapshot"
    SEGMENT_TABLE = "segment"

    # The parts of a world
    SCENARIO = "Scenario"
    GROUP = "Group"
    SPREAD = "Spread"
    MEMBERS = "Members"
    PUBLICATION = "Publication"

    # Inputs
    SPAWN = "Spawn"
    DESPAWN = "Despawn"
    SET_FUEL = "SetFuel"
    SET_RULES = "SetRules"
    GIVE_ORDER = "GiveOrder"
    CANCEL = "Cancel"
    WATCHDOG_ABORT = "Condemn"
    SLIP = "Slip"

    # Between the scheduler and physics
    PACING = "Pacing"
    TICK = "Tick"
    TICK_DONE = "TickDone"
    REPORT = "Report"
    SHARD_REPORT = "ShardReport"
    LOAD = "Load"
    READY = "Ready"
    SAVE = "Save"
    BEGIN_SAVE = "Stash"
    FETCH_SAVE = "Collect"

    # Between physics and automation
    BOUNDARY_INPUTS = "Briefing"
    WAKE_LIST = "Attention"
    RULE_QUERY = "Outlook"
    RULE_RESULT = "Verdict"
    SNAPSHOTS = "Snapshots"
    COMMANDS = "Commands"
    ORDERS_QUERY = "Inquiry"

    # Between the gateway and automation
    CHECK = "Check"
    CHECKED = "Checked"
    LOOK_UP = "LookUp"
    LOOK_UP_RESULT = "LookUpResult"
    KNOWN_ORDERS = "KnownOrders"

    # Checkpoints and recordings
    CHECKPOINT = "Checkpoint"
    TIMELINE_STATE = "TimelineState"
    RECONCILER_STATE = "ReconcilerState"
    SHARD_PROGRESS = "ShardProgress"
    SAVED_SHARD = "SavedShard"
    PHYSICS_STATE = "PhysicsState"
    DOCKS_STATE = "DocksState"
    WORLD_REPORT = "WorldReport"
    CHUNK = "Take"

    # The journal, the event archive and backups
    LEADER_CLAIM = "Claim"
    WORLD_CREATED = "Founding"
    WORLD_CONFIG = "Charter"
    WORLD_METADATA = "Ledger"
    STEP = "Step"
    PACE = "Pace"
    CHECKPOINT_STORED = "Checkpointed"
    LEADER_EPOCH = "LeaderEpoch"
    WORLD_RESTORED = "WorldRestored"
    ARCHIVED_EVENTS = "ArchivedEvents"
    BACKUP = "Backup"

    # Between an operator and the leader
    LAUNCH = "Launch"
    JOIN = "Join"
    POLL = "Poll"
    POLL_REPLY = "Bulletin"
    FINAL_REPORT = "Conclude"
    READ_COUNTERS = "Examine"
    FLUSH_CHUNK = "Cut"
    CHUNK_OFFSET = "Splice"
    FETCH_CHUNK = "Wind"
    CHUNK_REPLY = "Footage"
    FETCH_BACKUP = "FetchBackup"
    RESTORE = "Restore"
    UNAVAILABLE = "NotNow"

    # Membership and delivery
    WORKER_HEARTBEAT = "Beat"
    LEADER_HEARTBEAT = "Muster"
    FAULT_REPORT = "Accusation"
    PROBE = "Probe"
    ENVELOPE = "Envelope"
    FENCED = "Fenced"
    RAISED = "Raised"
