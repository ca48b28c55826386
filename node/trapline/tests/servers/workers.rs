//! Children that write down their starts and their ends.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{
    Child, ChildInfo, Handled, Never, Pid, Process, Reason, Server, Stop, Supervisor,
    SupervisorHandle, Term, To,
};

use crate::support::{Fixture, Journal, reason};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Worker {
    name: String,
    journal: Journal,
    pub(crate) starts_in: Duration,
    pub(crate) stops_in: Duration,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Exit(Reason),
    Panic,
}

#[trapline::process]
pub(crate) async fn work(p: Process<To<Worker>>, worker: Worker) {
    worker.serve(p).await;
}

impl Server for Worker {
    type Call = Never;
    type Cast = Order;
    type Info = Never;

    /// Fails while a process on its node is registered as `no_NAME`.
    async fn init(&mut self, p: &Process<Never>) -> Handled {
        pause(self.starts_in).await;
        if p.node().whereis(format!("no_{}", self.name)).is_some() {
            self.journal.write(format!("!{}", self.name));
            return Err(Stop::because(reason("hindered")));
        }
        self.journal.write(format!("+{}", self.name));
        Ok(())
    }

    async fn handle_cast(&mut self, order: Order, _: &Process<Never>) -> Handled {
        match order {
            Order::Exit(reason) => Err(Stop::because(reason)),
            Order::Panic => panic!("as told"),
        }
    }

    async fn terminate(&mut self, _: &Reason, _: &Process<Never>) {
        pause(self.stops_in).await;
        self.journal.write(format!("-{}", self.name));
    }
}

async fn pause(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

impl Fixture {
    pub(crate) fn worker(&self, name: &str) -> Worker {
        let (starts_in, stops_in) = Default::default();
        Worker { name: name.into(), journal: self.journal(), starts_in, stops_in }
    }

    /// A child on `b`, for a supervisor on `a`. It is registered under its name.
    pub(crate) fn child(&self, name: &str) -> Child<To<Worker>> {
        self.child_with(name, |_| {})
    }

    pub(crate) fn child_with(
        &self,
        name: &str,
        adjust: impl FnOnce(&mut Worker),
    ) -> Child<To<Worker>> {
        let mut worker = self.worker(name);
        adjust(&mut worker);
        let code = move || work(worker.clone());
        match self.a.name() == self.b.name() {
            true => Child::server(code).register(name),
            false => Child::server_on([self.b.name()], code).register(name),
        }
    }

    /// Starts `plan` with the children `x`, `y` and `z`.
    pub(crate) async fn start_three(&self, plan: Supervisor) -> SupervisorHandle {
        let plan = ["x", "y", "z"].iter().fold(plan, |plan, name| plan.child(self.child(name)));
        let tree = plan.start(&self.a).await.unwrap();
        assert_eq!(self.written().await, ["+x", "+y", "+z"]);
        tree
    }

    pub(crate) async fn order(&self, name: &str, order: Order) {
        self.a.addr::<To<Worker>>(self.pid(name)).cast(order).await;
    }

    /// Has a child exit, and returns the lines that are then written to the journal.
    pub(crate) async fn end(&self, name: &str, why: &str) -> Vec<String> {
        self.order(name, Order::Exit(reason(why))).await;
        self.written().await
    }

    pub(crate) fn pid(&self, name: &str) -> Pid {
        self.b.whereis(name).expect("the child should be running")
    }

    /// Makes a child's starts fail for as long as the result is held.
    pub(crate) fn hinder(&self, name: &str) -> trapline::Mailbox<()> {
        let obstacle = self.b.mailbox();
        obstacle.register(format!("no_{name}")).unwrap();
        obstacle
    }
}

/// Each child as `id:status:restarts`.
pub(crate) async fn listing(tree: &SupervisorHandle) -> Vec<String> {
    let describe = |child: ChildInfo| {
        let status = child.pid().map_or(format!("{:?}", child.status), |_| "Running".into());
        format!("{}:{status}:{}", name_of(&child.id), child.restarts)
    };
    tree.children().await.unwrap().into_iter().map(describe).collect()
}

fn name_of(id: &Term) -> String {
    id.to().unwrap_or_else(|_| id.to_string())
}
