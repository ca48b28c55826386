//! One activation of an entity: its process, from loading the state to the last commit.
//!
//! It handles what is in its mailbox, commits once for all of that, and then lets the answers out. The
//! state is encoded after each handler, so one that fails undoes only its own changes.

use std::cell::RefCell;
use std::future::poll_fn;
use std::iter::from_fn;
use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::join;
use trapline_runtime::internal::behaviours::{
    Envelope, Failures, Pcb, Reader, Refusal, WITHHELD, core, send_encoded,
};
use trapline_runtime::{Dest, Process, Reason, Timer};
use trapline_store::{Answer, Millis, Read};

use super::active::millis;
use super::delivery::{Body, Delivery, Inbound, Ticket, read_all, read_own};
use super::output::Output;
use super::shard::Identity;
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

/// An entity's place in its shard's table, which it gives up even if it is killed before it has run.
struct Resident {
    identity: Identity,
    mailbox: Process<Inbound>,
}

impl Drop for Resident {
    fn drop(&mut self) {
        self.identity.depart(&self.mailbox.pcb, Vec::new);
    }
}

pub(super) fn launch<E: Entity>(plan: Arc<Entities<E>>, pcb: Arc<Pcb>, identity: Identity) {
    let reader = Reader { decoder: None, read: read_all::<E> };
    let resident = Resident { identity, mailbox: Process { pcb: Arc::clone(&pcb), reader } };
    pcb.launch(Box::pin(async move {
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
    let (entity, output) = (load(plan, resident).await?, Output::new(&resident.identity));
    let mut this =
        Box::new(Activation { plan, mailbox: &resident.mailbox, entity, output, alarm: None });
    this.last_turn(Turn::Init).await?;
    Ok(this)
}

async fn load<E: Entity>(
    plan: &Entities<E>,
    Resident { identity, mailbox }: &Resident,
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

impl Resident {
    /// Logs a failure, and gives what it means for a request that has not been handled.
    fn report(&self, why: Refusal) -> Refusal {
        let kind = self.identity.tenure.kind();
        match why {
            Refusal::Failed(why) => {
                kind.crashes.fetch_add(1, Relaxed);
                core(&kind.node).extension::<Failures>().count_crash();
                if let Some(unlogged) = kind.log.allow() {
                    let unlogged = (unlogged > 0).then_some(unlogged);
                    tracing::error!(entity = %self.identity, pid = %self.mailbox.pid(), why, unlogged, "an entity failed");
                }
                Refusal::Rejected(why)
            }
            Refusal::Interrupted(why) => Refusal::Unavailable(why),
            other => other,
        }
    }

    /// Leaves the table, and gives the unread messages to a new activation or else the `refusal`.
    fn hand_over(&self, refusal: Option<Refusal>) {
        let mut refused = Vec::new();
        self.identity.depart(&self.mailbox.pcb, || {
            let unread = from_fn(|| self.mailbox.try_receive())
                .filter(|it| matches!(it, Inbound::Delivery(_)));
            if refusal.is_none() {
                return unread.collect();
            }
            refused.extend(unread);
            Vec::new()
        });
        for (message, why) in refused.iter_mut().zip(refusal.iter().cycle()) {
            if let Inbound::Delivery(delivery) = message {
                delivery.ticket.refuse(why.clone());
            }
        }
    }
}

struct Activation<'a, E: Entity> {
    plan: &'a Entities<E>,
    mailbox: &'a Process<Inbound>,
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
            let message = self.mailbox.receive().await;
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
                Inbound::Idle if self.mailbox.info().queue_len > 0 => {}
                Inbound::Idle | Inbound::Stop => return Err(End::Passivated),
            }
            if !self.output.has_write() {
                return Ok(());
            }
            let Some(next) =
                (handled < LONGEST_BATCH).then(|| self.mailbox.try_receive()).flatten()
            else {
                break;
            };
            message = next;
        }
        Ok(Box::pin(self.output.commit()).await?)
    }

    /// Decodes a request. One that isn't of the entity's types is refused, counted and dropped.
    fn open(&self, body: Body, ticket: &mut Ticket, through_bytes: bool) -> Option<Turn<E>> {
        let why = match body.open::<E>(self.mailbox.node(), ticket.alias(), through_bytes) {
            Ok(Envelope::Call(call)) => return Some(Turn::Call(call)),
            Ok(Envelope::Cast(cast)) => return Some(Turn::Cast(cast)),
            Ok(_) => "an entity takes only calls and casts".into(),
            Err(why) => why,
        };
        core(self.mailbox.node()).drop_corrupt(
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

    async fn remind(&mut self) -> Result<(), End> {
        // The time of day may have stepped since the timer was set.
        self.alarm.take().map(|alarm| alarm.1.cancel());
        match self.entity.take_reminder() {
            Some(message) => {
                self.turn(Turn::Cast(message.map_err(Refusal::Failed)?), Ticket::NONE, None).await
            }
            None => Ok(()),
        }
    }

    #[inline]
    fn set_alarm(&mut self) {
        let due = self.entity.due();
        if due != self.alarm.as_ref().map(|alarm| alarm.0) {
            self.alarm.take().map(|alarm| alarm.1.cancel());
            self.alarm = due.map(|at| {
                let left = at.saturating_sub(self.entity.identity.tenure.lease.now()).max(0);
                Box::new((
                    at,
                    self.mailbox.send_after(Duration::from_millis(left as u64), Inbound::Remind),
                ))
            });
        }
    }

    /// Commits what earlier handlers have left, and ends in order if that is what `end` asks.
    async fn finish(&mut self, end: End) -> Result<(), End> {
        let committed = self.output.commit().await;
        match end {
            End::Broken(_) => Err(end),
            _ if let Err(why) = committed => Err(why.into()),
            End::Passivated => self.last_turn(Turn::Terminate).await,
            End::Deleted => Ok(()),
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
        let Self { entity, output, .. } = self;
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
                let polled = WITHHELD.set(&answers, || handler.as_mut().poll(cx));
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
        let (mut end, mut checked) = (Ok(()), Ok(()));
        if let Some(committed) = committed {
            checked = committed.and_then(|()| self.entity.identity.check_lease());
        }
        match &handled {
            Err(fault) if fault.reason.is_normal() || fault.reason.is_shutdown() => {
                end = Err(End::Passivated);
            }
            Err(fault) => {
                checked = checked.and(Err(Refusal::Failed(format!("{:.1000}", fault.reason))));
            }
            Ok(()) => {}
        }
        if let Err(why) = checked.and_then(|()| self.record(&fresh, &ticket, id)) {
            ticket.refuse(why.clone());
            fresh.refuse(&why);
            return Err(why.into());
        }
        ticket.void();
        fresh.effects = take(&mut self.entity.effects);
        self.output.append(fresh);
        if self.entity.is_deleted { Err(End::Deleted) } else { end }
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
