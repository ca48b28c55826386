//! What goes into a store and comes out of it.

use std::sync::Arc;

/// Names a lease. A node draws a new one at random each time it joins, and never takes one up again.
pub type LeaseId = i64;

/// Milliseconds since 1970, by a node's clock.
pub type Millis = i64;

/// A node's claim to be alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// Its name.
    pub id: LeaseId,
    /// The name of the node that holds it.
    pub node: String,
    /// Rises with each renewal. Whoever has seen it stand still for `duration_ms` may evict the lease.
    pub beat: i64,
    /// How long the holder trusts a renewal.
    pub duration_ms: i64,
    /// Whether the holder is handing its shards over, and takes no more.
    pub leaving: bool,
    /// The entity types that the holder hosts.
    pub kinds: Vec<String>,
}

/// A part of an entity type's keys, and its owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    /// The entity type.
    pub kind: String,
    /// Counted from 0.
    pub number: u16,
    /// A lease in the same table, or none.
    pub owner: Option<LeaseId>,
    /// Starts at 0, and rises by one whenever `owner` changes.
    pub epoch: i64,
}

/// Who is alive, and who owns what, at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// Drawn at random when the store was made. It tells two stores apart.
    pub store: i64,
    /// All leases, by id.
    pub leases: Vec<Lease>,
    /// Rises whenever a shard is added or changes.
    pub generation: u64,
    /// All shards, by kind (in the order of its bytes) and number, unless the caller knew this generation.
    pub shards: Option<Vec<Shard>>,
}

/// A change of the [`Table`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Gives `kind` its shards, without owners, if it has none yet.
    Declare {
        /// The entity type.
        kind: String,
        /// How many shards it has.
        shards: u16,
    },
    /// Adds the lease, if its id is not there.
    Join(Lease),
    /// Replaces the lease of this id, if it is there with a lower beat.
    Renew(Lease),
    /// Removes the lease, if its beat is still at most this one. Its shards lose their owner.
    Evict {
        /// Which lease.
        lease: LeaseId,
        /// The beat that the caller saw stand still.
        beat: i64,
    },
    /// Gives the shard to `to`, if its epoch is still this one. The shard loses its owner instead
    /// if `to` is none, is not there or is leaving. The epoch rises even if the owner stays as it was.
    Assign {
        /// The entity type.
        kind: String,
        /// The shard's number.
        shard: u16,
        /// The epoch that the caller saw.
        epoch: i64,
        /// The next owner.
        to: Option<LeaseId>,
    },
}

/// An entity, and the epoch under which its node believes that it owns it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The entity type: up to 255 bytes, with no NUL.
    pub kind: Arc<str>,
    /// The key's shard.
    pub shard: u16,
    /// The shard's epoch.
    pub epoch: i64,
    /// Any text of up to 1,024 bytes, NUL included.
    pub key: Arc<str>,
}

/// The writes and reads of many entities, which share one commit. A key is written at most once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// Whose batch it is.
    pub lease: LeaseId,
    /// A lease has one batch under way at a time, and numbers them upwards from 1. The store keeps
    /// the highest number that it has applied, and refuses a batch with a lower one, or whose lease
    /// is gone. So a batch that was given up on can't land after its successor. One with the same
    /// number is a repeat, and is applied again.
    ///
    /// It is `None` in a batch that only reads and follows no failure, which changes nothing.
    /// A write in such a batch is fenced, and so are its reads if its lease is gone.
    pub sequence: Option<i64>,
    /// What to write.
    pub writes: Vec<Write>,
    /// What to read.
    pub reads: Vec<Read>,
    /// If set, up to 10,000 answers that expire before this are deleted, whoever wrote them.
    /// That comes after the writes and before the reads, and not at all in a batch that is refused.
    pub forget_before: Option<Millis>,
}

/// How many answers one [`Batch`] forgets at most.
pub(crate) const FORGET_LIMIT: usize = 10_000;

/// An entity's new state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// Whose state it is.
    pub claim: Claim,
    /// The state with its reminders, of up to 256 MiB. `None` deletes it, but not its answers.
    pub state: Option<Vec<u8>>,
    /// When its first reminder is due.
    pub due: Option<Millis>,
    /// Answers to keep. One whose id the entity has used before replaces that one.
    pub answers: Vec<Answer>,
}

/// The reply to a call that carried an id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// Any text of up to 256 bytes, NUL included.
    pub call: Arc<str>,
    /// The encoded reply.
    pub reply: Vec<u8>,
    /// When it may be forgotten.
    pub expires: Millis,
}

/// A look at an entity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    /// Which entity.
    pub claim: Claim,
    /// The id of the call whose answer is wanted, or `None` for the state.
    pub call: Option<Arc<str>>,
}

/// What became of a [`Batch`], in its order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// One for each write.
    pub writes: Vec<Result<(), Fenced>>,
    /// One for each read: its bytes, if there are any.
    pub reads: Vec<Result<Option<Vec<u8>>, Fenced>>,
}

impl Outcome {
    /// The outcome of a batch that is refused as a whole.
    pub(crate) fn refused(batch: &Batch) -> Self {
        Self {
            writes: vec![Err(Fenced); batch.writes.len()],
            reads: vec![Err(Fenced); batch.reads.len()],
        }
    }
}

/// The shard's epoch is no longer the claim's, or the whole batch was refused. Nothing was done for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fenced;

/// An entity that has a reminder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Due {
    /// Its key.
    pub key: String,
    /// When its first reminder is due.
    pub at: Millis,
}
