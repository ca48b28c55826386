//! A supervisor at work, as a server.

use std::ops::RangeInclusive;
use std::time::Duration;

use trapline_runtime::internal::behaviours::{Failures, core};
use trapline_runtime::{Never, Process, Reason};
use trapline_term::{Pid, Term};

use super::child::Spec;
use super::children::{Children, Key, Record};
use super::protocol::{Answer, Event, Refusal, Request};
use super::stopping::{self, Leaving};
use super::{ChildStatus, Restart, Strategy, Supervisor};
use crate::{Handled, Server, Stop};

const ALL: RangeInclusive<Key> = 0..=Key::MAX;

pub(super) struct Supervising {
    /// Its children are moved out as they start.
    plan: Supervisor,
    children: Children,
    /// Requests that must wait for a child's restart or for its exit.
    held: Vec<Request>,
}

/// What becomes of a child that has exited.
#[derive(PartialEq)]
#[must_use]
enum Fate {
    /// It is to be restarted. Its group has been stopped, and waits with it.
    Restart,
    Retired,
}

impl Server for Supervising {
    type Call = Request;
    type Cast = Never;
    type Info = Event;

    async fn init(&mut self, p: &Process<Event>) -> Handled {
        p.trap_exit(Event::Exit);
        for spec in std::mem::take(&mut self.plan.children) {
            let id = spec.given_id();
            let started = match self.children.add(spec) {
                Ok(key) => self.start_or_refuse(p, key).await,
                Err(refusal) => Err(refusal),
            };
            let refusal = match (started, id) {
                (Ok(_), _) => continue,
                (Err(Refusal::AlreadyStarted(_)), Some(id)) => {
                    Refusal::FailedToStartChild(id, Reason::error("an earlier child has that id"))
                }
                (Err(refusal), _) => refusal,
            };
            self.stop(p, ALL).await;
            return Err(Stop::because(refusal.into_reason()));
        }
        Ok(())
    }

    async fn handle_call(&mut self, request: Request, p: &Process<Event>) -> Handled {
        self.answer_or_hold(p, request).await;
        self.answer_held(p).await;
        Ok(())
    }

    async fn handle_info(&mut self, event: Event, p: &Process<Event>) -> Handled {
        match event {
            Event::Exit(exit) => {
                if let Some(key) = self.children.running_as(exit.from)
                    && self.exited(p, key, &exit.reason).await? == Fate::Restart
                {
                    match self.plan.backoff {
                        Some(_) => self.schedule(p, key),
                        None => self.restart(p, key).await?,
                    }
                }
            }
            Event::Due(key) if self.children.get(key).is_some_and(Record::is_due) => {
                self.restart(p, key).await?;
            }
            Event::Started(_)
            | Event::Adopted(..)
            | Event::Ignored(_)
            | Event::Due(_)
            | Event::Down(_)
            | Event::Overdue(_) => {}
        }
        self.answer_held(p).await;
        Ok(())
    }

    async fn terminate(&mut self, _: &Reason, p: &Process<Event>) {
        self.stop(p, ALL).await;
    }

    fn state(&self) -> Term {
        Term::from_value(&self.children.describe()).unwrap_or_else(|error| error.to_string().into())
    }
}

impl Supervising {
    pub(super) fn new(plan: Supervisor) -> Self {
        Self { plan, children: Children::default(), held: Vec::new() }
    }

    /// The children that stop and restart together with `key`.
    fn group_of(&self, key: Key) -> RangeInclusive<Key> {
        match self.plan.strategy {
            Strategy::OneForOne | Strategy::Dynamic => key..=key,
            Strategy::RestForOne => key..=Key::MAX,
            Strategy::OneForAll => ALL,
        }
    }

    fn is_restarting(&self, key: Key) -> bool {
        self.children.get(key).is_some_and(|child| child.status() == ChildStatus::Restarting)
    }

    /// Whether `request` would start a child that relies on one which is not running yet.
    fn is_early(&self, request: &Request) -> bool {
        let is_ordered = matches!(self.plan.strategy, Strategy::RestForOne | Strategy::OneForAll);
        let Some(first) = self.children.first_restarting().filter(|_| is_ordered) else {
            return false;
        };
        let known = |spec: &Spec| spec.given_id().and_then(|id| self.children.with_id(&id));
        let revives_later =
            |key| key > first && self.children[key].status() == ChildStatus::Stopped;
        match request {
            Request::StartChild(spec, _) => known(spec).is_none(),
            Request::GetOrStartChild(spec, _) => known(spec).is_none_or(revives_later),
            Request::RestartChild(id, _) => self.children.find(id).is_ok_and(revives_later),
            _ => false,
        }
    }

    /// Whether `request` would be given a child on this node that will handle no more messages.
    fn finds_stopping_child(&self, p: &Process<Event>, request: &Request) -> bool {
        let Request::GetOrStartChild(spec, _) = request else { return false };
        let key = spec.given_id().and_then(|id| self.children.with_id(&id));
        key.and_then(|key| self.children[key].status().pid()).is_some_and(|pid| {
            core(p.node()).is_here(pid.into())
                && !core(p.node())
                    .local(pid.into())
                    .is_some_and(|child| crate::server::takes_messages(&child))
        })
    }

    async fn answer_held(&mut self, p: &Process<Event>) {
        for request in std::mem::take(&mut self.held) {
            self.answer_or_hold(p, request).await;
        }
    }

    async fn answer_or_hold(&mut self, p: &Process<Event>, request: Request) {
        if self.is_early(&request) || self.finds_stopping_child(p, &request) {
            return self.held.push(request);
        }
        match request {
            Request::WhichChildren(reply) => reply.send(self.children.describe()).await,
            Request::StartChild(spec, reply) => reply.send(self.add(p, *spec).await).await,
            Request::GetOrStartChild(spec, reply) => {
                reply.send(self.get_or_add(p, *spec).await).await;
            }
            Request::RestartChild(id, reply) => reply.send(self.revive(p, &id).await).await,
            Request::TerminateChild(child, reply) => {
                let stopped = self.stop_one(p, &child).await;
                reply.send(stopped.map(|key| self.retire(key))).await;
            }
            Request::DeleteChild(child, reply) => {
                let stopped = self.stop_one(p, &child).await;
                reply.send(stopped.map(|key| self.children.remove(key))).await;
            }
        }
    }

    async fn add(&mut self, p: &Process<Event>, spec: Spec) -> Answer<Pid> {
        let key = self.children.add(spec)?;
        self.start_on_request(p, key).await.inspect_err(|_| self.children.remove(key))
    }

    async fn get_or_add(&mut self, p: &Process<Event>, spec: Spec) -> Answer<Pid> {
        let Some(key) = spec.given_id().and_then(|id| self.children.with_id(&id)) else {
            return self.add(p, spec).await;
        };
        match self.children[key].status() {
            ChildStatus::Running(pid) => Ok(pid),
            ChildStatus::Stopped => self.start_on_request(p, key).await,
            ChildStatus::Restarting => Err(Refusal::AlreadyPresent),
        }
    }

    async fn revive(&mut self, p: &Process<Event>, id: &Term) -> Answer<Pid> {
        let key = self.children.find(id)?;
        match self.children[key].status() {
            ChildStatus::Stopped => self.start_on_request(p, key).await,
            _ => Err(self.children[key].in_the_way()),
        }
    }

    /// A request needs a pid for its answer, so for it `ignore` is a failure.
    async fn start_on_request(&mut self, p: &Process<Event>, key: Key) -> Answer<Pid> {
        let id = self.children[key].id.clone();
        self.start_or_refuse(p, key).await?.ok_or(Refusal::FailedToStartChild(id, Reason::NORMAL))
    }

    async fn start_or_refuse(&mut self, p: &Process<Event>, key: Key) -> Answer<Option<Pid>> {
        let started = self.start(p, key).await;
        started.map_err(|reason| Refusal::FailedToStartChild(self.children[key].id.clone(), reason))
    }

    /// A child that answers `ignore` has no pid, and is retired.
    async fn start(&mut self, p: &Process<Event>, key: Key) -> Result<Option<Pid>, Reason> {
        let running = self.children[key].spec.start(p).await?;
        match &running {
            Some(running) => self.children.set_running(key, running),
            None => self.retire(key),
        }
        Ok(running.map(|running| running.pid))
    }

    /// Acts on a child's exit, or on its failure to start again.
    async fn exited(
        &mut self,
        p: &Process<Event>,
        key: Key,
        reason: &Reason,
    ) -> Result<Fate, Stop> {
        let child = &mut self.children[key];
        let (lasted, again) = match child.status() {
            ChildStatus::Running(_) => (child.since.elapsed(), child.spec.restart.follows(reason)),
            // A supervisor that can't start says `{shutdown, _}`, which is no sign that it is done.
            _ => (Duration::ZERO, !reason.is_normal() || child.spec.restart.follows(reason)),
        };
        if !again || p.node().is_stopping() {
            self.retire(key);
            return Ok(Fate::Retired);
        }
        child.waited = self.plan.backoff.map(|backoff| backoff.next(child.waited, lasted));
        let (supervisor, id) = (p.pid(), format!("{:.200}", child.id));
        let reason = format!("{reason:.1000}");
        self.children.set(key, ChildStatus::Restarting);

        if let Some(intensity) = &mut self.plan.intensity
            && !intensity.allows_another()
        {
            tracing::error!(
                %supervisor, child = %id, %reason, restarts = intensity.restarts,
                within = ?intensity.period, "a supervisor gave up after too many restarts"
            );
            return Err(Stop::SHUTDOWN);
        }
        tracing::warn!(%supervisor, child = %id, %reason, "restarting a child");
        core(p.node()).extension::<Failures>().count_restart();
        self.stop(p, self.group_of(key)).await;
        // As in OTP, that includes those that weren't running. One that had a wait of its own now
        // waits for this child instead, or it could start first.
        for sibling in self.children.keys(self.group_of(key)) {
            match self.children[sibling].spec.restart {
                Restart::Temporary => self.children.remove(sibling),
                _ => self.children.set(sibling, ChildStatus::Restarting),
            }
        }
        Ok(Fate::Restart)
    }

    /// Has the child restarted after its back-off, and after the requests that are queued.
    fn schedule(&mut self, p: &Process<Event>, key: Key) {
        let child = &mut self.children[key];
        child.timer = Some(p.send_after(child.waited.unwrap_or_default(), Event::Due(key)));
    }

    /// Starts those in the group of `key` that wait for it, in order.
    async fn restart(&mut self, p: &Process<Event>, key: Key) -> Handled {
        for key in self.children.keys(self.group_of(key)) {
            if !self.is_restarting(key) {
                continue;
            }
            match self.start(p, key).await {
                Ok(Some(_)) => self.children[key].restarts += 1,
                Err(reason) if self.exited(p, key, &reason).await? == Fate::Restart => {
                    self.schedule(p, key);
                    break;
                }
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// Notes that a child has stopped for good.
    fn retire(&mut self, key: Key) {
        let forgotten = self.plan.strategy == Strategy::Dynamic
            || self.children[key].spec.restart == Restart::Temporary;
        match forgotten {
            true => self.children.remove(key),
            false => self.children.set(key, ChildStatus::Stopped),
        }
    }

    async fn stop_one(&mut self, p: &Process<Event>, child: &Term) -> Answer<Key> {
        let key = self.children.find(child)?;
        // Those that wait with it must not wait for ever.
        if self.children[key].timer.is_some() {
            let mut group = self.children.keys(self.group_of(key)).into_iter();
            if let Some(heir) = group.find(|&other| other != key && self.is_restarting(other)) {
                self.children[heir].waited = self.children[key].waited;
                self.schedule(p, heir);
            }
        }
        self.stop(p, key..=key).await;
        Ok(key)
    }

    /// Stops the children in `range` that run, the last first.
    async fn stop(&mut self, p: &Process<Event>, range: RangeInclusive<Key>) {
        let mut together = Vec::new();
        for key in self.children.keys(range).into_iter().rev() {
            let child = &self.children[key];
            let Some(pid) = child.linked else { continue };
            let leaving = Leaving { id: child.id.clone(), pid, shutdown: child.spec.shutdown };
            match self.plan.strategy {
                Strategy::Dynamic => together.push(leaving),
                _ => stopping::stop(p, vec![leaving]).await,
            }
            self.children.set(key, ChildStatus::Stopped);
        }
        stopping::stop(p, together).await;
    }
}
