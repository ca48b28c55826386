//! The simulation's entity: a list that only grows, and whose values are all different.
//!
//! So a key's last list is the only order in which its operations can have happened.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{Active, Entity, Handled, Reply};

/// Each value, with the epoch under which it was added.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Journal(Vec<(u64, i64)>);

/// What an answer shows of a list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Digest {
    pub(super) len: usize,
    hash: u64,
}

impl Digest {
    pub(super) fn of(list: &[(u64, i64)]) -> Self {
        let hash = list
            .iter()
            .fold(0_u64, |hash, (value, _)| (hash ^ value).wrapping_mul(0x100_0000_01b3));
        Self { len: list.len(), hash }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// The handler first sleeps for this long.
    Append(u64, Duration, Reply<Digest>),
    Read(Reply<Digest>),
    /// Appends by a reminder.
    Later(u64, Duration, Reply<Digest>),
    /// Appends, answers, and fails.
    Fail(u64, Reply<Digest>),
    All(Reply<Vec<(u64, i64)>>),
}

fn append(journal: &mut Active<Journal>, value: u64) -> Digest {
    let epoch = journal.fence().epoch();
    journal.0.push((value, epoch));
    Digest::of(&journal.0)
}

impl Entity for Journal {
    const NAME: &str = "journals";
    const SHARDS: u16 = 12;
    type Call = Request;
    type Cast = u64;

    async fn handle_call(journal: &mut Active<Self>, request: Request) -> Handled {
        match request {
            Request::Append(value, time, reply) => {
                if !time.is_zero() {
                    tokio::time::sleep(time).await;
                }
                reply.send(append(journal, value)).await;
            }
            Request::Read(reply) => reply.send(Digest::of(&journal.0)).await,
            Request::Later(value, delay, reply) => {
                journal.remind(&value.to_string(), delay, value)?;
                reply.send(Digest::of(&journal.0)).await;
            }
            Request::Fail(value, reply) => {
                reply.send(append(journal, value)).await;
                return Err("on purpose".into());
            }
            Request::All(reply) => reply.send(journal.0.clone()).await,
        }
        Ok(())
    }

    async fn handle_cast(journal: &mut Active<Self>, value: u64) -> Handled {
        append(journal, value);
        Ok(())
    }
}
