//! One activation of an entity: its process, from loading the state to the last commit.
//!
//! It handles what is in its mailbox, commits once for all of that, and then lets the answers out. The
//! state is encoded after each handler, so one that fails undoes only its own changes.

mod reminders;

use std::cell::RefCell;
use std::future::poll_fn;
use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::join;
use tokio::time::sleep;
use trapline_runtime::internal::behaviours::{
    Envelope, Reader, Refusal, WITHHELD, core, send_encoded,
};
use trapline_runtime::{Dest, Process, Reason, Timer};
use trapline_store::{Answer, Millis, Read};

use super::active::millis;
use super::delivery::{Body, Delivery, Inbound, Ticket, read_own};
use super::output::Output;
use super::record::CARRIED;
use super::resident::Resident;
use super::shard::HANDLING;
use super::{Active, Entities, Entity};
use crate::server::mailbox::guard;

/// The most messages that share one commit.
const LONGEST_BATCH: usize = 256;

/// A handler to run.
enum Turn<E: Entity> {
    Init,
    Call(E::Call),
    Cast(E::Cast),
    Terminate,
}

/// Why an activation ends.
enum End {
    /// It has been asked to, or a handler has returned `normal`.
    Passivated,
    /// Its shard is to move.
    Moved,
    /// Its state is gone.
    Deleted,
    /// The node may no longer act for it, it has failed, or the store has.
    Broken(Refusal),
}

impl From<Refusal> for End {
    fn from(why: Refusal) -> Self {
        Self::Broken(why)
    }
}

pub(super) fn launch<E: Entity>(plan: Arc<Entities<E>>, resident: Resident) {
    Arc::clone(&resident.mailbox.pcb).launch(Box::pin(async move {
        resident.mailbox.set_label(resident.identity.clone());
        let refusal = live(&plan, &resident).await;
        resident.hand_over(refusal);
        Reason::SHUTDOWN
    }));
}

/// Returns what to tell those who wait in the mailbox, if a new activation would fare no better.
async fn live<E: Entity>(plan: &Entities<E>, resident: &Resident) -> Option<Refusal> {
    let mut this = match Box::pin(start(plan, resident)).await {
        Ok(this) => this,
        Err(End::Broken(why)) => return Some(resident.report(why)),
        Err(_) => {
            return Some(Refusal::Rejected(format!("{} stopped in its init", resident.identity)));
        }
    };
    let end = this.serve().await;
    let Err(End::Broken(why)) = Box::pin(this.finish(end)).await else { return None };
    Some(resident.report(why)).filter(|_| !resident.identity.tenure.lease.is_held())
}

async fn start<'a, E: Entity>(
    plan: &'a Entities<E>,
    resident: &'a Resident,
) -> Result<Box<Activation<'a, E>>, End> {
    if let Some(pause) = resident.pause() {
        sleep(pause).await;
    }
    let (entity, output) = (load(plan, resident).await?, Output::new(&resident.identity));
    let mut this = Box::new(Activation { plan, resident, entity, output, alarm: None });
    this.last_turn(Turn::Init).await?;
    Ok(this)
}

async fn load<E: Entity>(
    plan: &Entities<E>,
    Resident { identity, mailbox, .. }: &Resident,
) -> Result<Active<E>, Refusal> {
    let mut stored = None;
    if let Some(codec) = &plan.codec
        && let Some(bytes) = identity
            .tenure
            .lease
            .committer
            .read(Read { claim: identity.claim(), call: None })
            .await?
    {
        let undecodable =
            |why| Refusal::Failed(format!("the stored state of {identity} doesn't decode: {why}"));
        stored = Some((codec.decode)(mailbox.node(), bytes).map_err(undecodable)?);
    }
    let (reminders, state) = stored.unwrap_or_else(|| (Vec::new(), (plan.create)()));
    let process =
        Process { pcb: Arc::clone(&mailbox.pcb), reader: Reader { decoder: None, read: read_own } };
    let identity = identity.clone();
    Ok(Active {
        state,
        identity,
        process,
        reminders,
        effects: Vec::new(),
        is_changed: false,
        is_deleted: false,
    })
}

struct Activation<'a, E: Entity> {
    plan: &'a Entities<E>,
    resident: &'a Resident,
    entity: Active<E>,
    output: Output<'a>,
    /// The timer for the first reminder, and when that is due.
    alarm: Option<Box<(Millis, Timer)>>,
}

impl<E: Entity> Activation<'_, E> {
    /// An entity spends most of its life waiting here, so all other work is boxed.
    async fn serve(&mut self) -> End {
        loop {
            self.set_alarm();
            let message = match self.entity.due() {
                Some(CARRIED) => Inbound::Remind,
                _ => self.resident.mailbox.receive().await,
            };
            self.resident.begin();
            if let Err(end) = Box::pin(self.handle_batch(message)).await {
                return end;
            }
        }
    }

    /// Handles `message`. If there is something to commit, those that are queued share the commit.
    async fn handle_batch(&mut self, mut message: Inbound) -> Result<(), End> {
        for handled in 1.. {
            match message {
                Inbound::Delivery(delivery) if delivery.id.is_some() => {
                    Box::pin(self.handle_once(delivery)).await?;
                }
                Inbound::Delivery(Delivery { mut ticket, body, .. }) => {
                    if let Some(turn) = self.open(body, &mut ticket, false) {
                        // The items of a stream are not withheld, so it must start from what is committed.
                        if matches!(turn, Turn::Call(_)) && ticket.alias().is_none() {
                            Box::pin(self.output.commit()).await?;
                        }
                        self.turn(turn, ticket, None).await?;
                    }
                }
                Inbound::Remind => Box::pin(self.remind()).await?,
                Inbound::Refill => self.resident.refill(),
                Inbound::Idle if self.resident.mailbox.info().queue_len > 0 => {}
                Inbound::Idle => return Err(End::Passivated),
                Inbound::Stop => return Err(End::Moved),
            }
            if !self.output.has_write() {
                return Ok(());
            }
            let has_room = handled < LONGEST_BATCH && self.entity.due() != Some(CARRIED);
            let Some(next) = has_room.then(|| self.resident.mailbox.try_receive()).flatten() else {
                break;
            };
            message = next;
        }
        Ok(Box::pin(self.output.commit()).await?)
    }

    /// Decodes a request. One that isn't of the entity's types is refused, counted and dropped.
    fn open(&self, body: Body, ticket: &mut Ticket, through_bytes: bool) -> Option<Turn<E>> {
        let why = match body.open::<E>(self.resident.mailbox.node(), ticket.alias(), through_bytes)
        {
            Ok(Envelope::Call(call)) => return Some(Turn::Call(call)),
            Ok(Envelope::Cast(cast)) => return Some(Turn::Cast(cast)),
            Ok(_) => "an entity takes only calls and casts".into(),
            Err(why) => why,
        };
        core(self.resident.mailbox.node()).drop_corrupt(
            &self.entity.identity,
            std::any::type_name::<E>(),
            &why,
        );
        ticket.refuse(Refusal::Rejected(why));
        None
    }

    /// Handles a call with an id, unless the store has its answer.
    async fn handle_once(
        &mut self,
        Delivery { mut ticket, id, body }: Delivery,
    ) -> Result<(), End> {
        let identity = self.entity.identity.clone();
        if self.plan.codec.is_none() {
            ticket.refuse(Refusal::Rejected(format!(
                "{identity} is kept in memory, and only a durable entity takes call ids"
            )));
            return Ok(());
        }
        // Opening it also has a caller on this node expect an answer in bytes.
        let Some(turn) = self.open(body, &mut ticket, true) else { return Ok(()) };
        // The write is asked for first, so the read finds its answers too.
        let read = identity
            .tenure
            .lease
            .committer
            .read(Read { claim: identity.claim(), call: id.clone() });
        let (committed, stored) = join(self.output.commit(), read).await;
        let stored =
            committed.and(stored).and_then(|stored| identity.check_lease().map(|()| stored));
        match stored.inspect_err(|why| ticket.refuse(why.clone()))?.zip(ticket.alias()) {
            None => return self.turn(turn, ticket, id).await,
            Some((answer, _)) if answer.is_empty() => ticket.refuse(Refusal::BadAnswer(
                "the call was applied before, but its handler gave no answer that could be kept"
                    .into(),
            )),
            Some((answer, alias)) => {
                if send_encoded(&identity.tenure.kind().node, Dest::Alias(alias), answer)
                    .await
                    .is_ok()
                {
                    ticket.void();
                }
            }
        }
        Ok(())
    }

    /// Commits what earlier handlers have left, and ends in order if that is what `end` asks.
    async fn finish(&mut self, end: End) -> Result<(), End> {
        let committed = self.output.commit().await;
        match end {
            End::Broken(_) => Err(end),
            _ if let Err(why) = committed => Err(why.into()),
            End::Moved if self.plan.codec.is_some() => {
                self.last_turn(Turn::Terminate).await?;
                self.carry_casts()?;
                Ok(self.output.commit().await?)
            }
            End::Passivated | End::Moved => self.last_turn(Turn::Terminate).await,
            End::Deleted => {
                self.return_casts();
                Ok(())
            }
        }
    }

    /// Runs a handler, and commits without waiting for more.
    async fn last_turn(&mut self, turn: Turn<E>) -> Result<(), End> {
        let handled = self.turn(turn, Ticket::NONE, None).await;
        self.output.commit().await?;
        handled
    }

    /// Runs a handler, and adds what it has produced to the output.
    async fn turn(
        &mut self,
        turn: Turn<E>,
        mut ticket: Ticket,
        id: Option<Arc<str>>,
    ) -> Result<(), End> {
        let Self { entity, output, resident, .. } = self;
        if let Err(why) = entity.identity.check_lease() {
            ticket.refuse(Refusal::Unavailable(entity.identity.tenure.lease.why_lapsed()));
            return Err(why.into());
        }
        ticket.is_begun = true;
        let mut fresh = output.sibling();
        let (handled, committed) = {
            let handler = pin!(async {
                match turn {
                    Turn::Call(call) => E::handle_call(entity, call).await,
                    Turn::Cast(cast) => E::handle_cast(entity, cast).await,
                    Turn::Init => Box::pin(E::init(entity)).await,
                    Turn::Terminate => Box::pin(E::terminate(entity)).await,
                }
            });
            let mut handler = pin!(guard(handler));
            let mut handling = poll_fn(|cx| {
                let answers = RefCell::new(take(&mut fresh.answers));
                let poll = || WITHHELD.set(&answers, || handler.as_mut().poll(cx));
                let polled = HANDLING.set(&resident.identity, poll);
                fresh.answers = answers.into_inner();
                polled
            });
            match poll_fn(|cx| Poll::Ready(pin!(&mut handling).poll(cx))).await {
                Poll::Ready(handled) => (handled, None),
                // It may be waiting for someone who waits for an earlier answer.
                Poll::Pending => {
                    let (committed, handled) = Box::pin(join(output.commit(), handling)).await;
                    (handled, Some(committed))
                }
            }
        };
        // A handler that has waited may have outlasted the lease.
        let checked =
            committed.map_or(Ok(()), |it| it.and_then(|()| entity.identity.check_lease()));
        let reason = handled.as_ref().err().map(|fault| &fault.reason);
        let failure = reason.filter(|it| !it.is_normal() && !it.is_shutdown());
        let succeeded = failure.map_or(Ok(()), |it| Err(Refusal::Failed(format!("{it:.1000}"))));
        if let Err(why) = checked.and(succeeded).and_then(|()| self.record(&fresh, &ticket, id)) {
            ticket.refuse(why.clone());
            fresh.refuse(&why);
            return Err(why.into());
        }
        ticket.void();
        fresh.effects = take(&mut self.entity.effects);
        self.output.append(fresh);
        match reason {
            _ if self.entity.is_deleted => Err(End::Deleted),
            Some(_) => Err(End::Passivated),
            None => Ok(()),
        }
    }

    /// Encodes a durable state that a handler has changed, with the answer to a call that has an `id`.
    #[inline]
    fn record(
        &mut self,
        fresh: &Output<'_>,
        ticket: &Ticket,
        id: Option<Arc<str>>,
    ) -> Result<(), Refusal> {
        let entity = &mut self.entity;
        let is_due = take(&mut entity.is_changed) || entity.is_deleted || id.is_some();
        let Some(codec) = self.plan.codec.as_ref().filter(|_| is_due) else { return Ok(()) };
        let answer = id.map(|call| {
            let own = fresh.answers.iter().find(|answer| answer.alias() == ticket.alias());
            let expires =
                entity.identity.tenure.lease.now().saturating_add(millis(self.plan.remember_calls));
            Answer {
                call,
                reply: own.and_then(|answer| answer.encode()).unwrap_or_default(),
                expires,
            }
        });
        if entity.is_deleted {
            self.output.set_state(None, None, answer);
            return Ok(());
        }
        let state = (codec.encode)(entity.node(), &entity.reminders, &entity.state);
        let state =
            state.map_err(|why| Refusal::Failed(format!("its state can't be encoded: {why}")))?;
        self.output.set_state(Some(state), entity.due(), answer);
        Ok(())
    }
}
