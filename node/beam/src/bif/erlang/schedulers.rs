//! Taking schedulers offline: the system flags `schedulers_online` and `multi_scheduling`.

use std::sync::Arc;

use parking_lot::Mutex;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::{Pcb, Resource, core};
use trapline_term::{Atom, Pid, TermRef, atom};

use crate::vm::{Context, FromTerm, Items};

/// A node's settings. A process that blocks multi-scheduling owns them, so that its exit unblocks.
#[derive(Default)]
struct Online(Mutex<State>);

#[derive(Default)]
struct State {
    /// All the schedulers, unless this is set.
    wanted: Option<usize>,
    /// An entry for each block of multi-scheduling that has not been undone.
    blocks: Vec<(Pid, Block)>,
}

/// There are no dirty schedulers, so the two differ only in what they are called.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    All,
    Normal,
}

impl State {
    fn wanted(&self, node: &Node) -> usize {
        self.wanted.unwrap_or(core(node).settings.schedulers.get())
    }

    fn blockers(&self, kind: Block) -> Vec<Pid> {
        let of_kind = self.blocks.iter().filter(|(_, other)| *other == kind);
        let mut blockers = Vec::from_iter(of_kind.map(|(pid, _)| *pid));
        blockers.sort_unstable();
        blockers.dedup();
        blockers
    }

    fn multi_scheduling(&self, node: &Node) -> Atom {
        if self.blocks.iter().any(|(_, kind)| *kind == Block::All) {
            atom!("blocked")
        } else if !self.blocks.is_empty() {
            atom!("blocked_normal")
        } else if core(node).settings.schedulers.get() == 1 {
            atom!("disabled")
        } else {
            atom!("enabled")
        }
    }
}

impl Online {
    fn change<T>(&self, node: &Node, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let result = change(&mut state);
        core(node).schedulers.set_online(if state.blocks.is_empty() {
            state.wanted(node)
        } else {
            1
        });
        result
    }
}

impl Resource for Online {
    fn owner_exited(self: Arc<Self>, owner: &Arc<Pcb>) {
        self.change(owner.node(), |state| state.blocks.retain(|(pid, _)| *pid != owner.pid()));
    }
}

pub(super) fn info<'h>(cx: &mut Context<'h>, item: &str) -> Option<TermRef<'h>> {
    let node = cx.process.node();
    let online = core(node).extension::<Online>();
    let state = online.0.lock();
    Some(match item {
        "multi_scheduling" => state.multi_scheduling(node).into(),
        "multi_scheduling_blockers" => cx.make(Items(state.blockers(Block::All))),
        "normal_multi_scheduling_blockers" => cx.make(Items(state.blockers(Block::Normal))),
        "schedulers_online" => cx.make(state.wanted(node)),
        _ => return None,
    })
}

/// Returns once the schedulers that go offline have run their last process.
pub(super) async fn set_flag<'h>(
    cx: &mut Context<'h>,
    flag: Atom,
    value: TermRef<'h>,
) -> Option<TermRef<'h>> {
    let result = match flag == atom!("schedulers_online") {
        true => set_count(cx, usize::from_term(value)?).map(|old| cx.make(old))?,
        false => set_block(cx, value.as_atom()?)?.into(),
    };
    let schedulers = &cx.process.core().schedulers;
    while !schedulers.all[schedulers.online().len()..].iter().all(|it| it.is_parked()) {
        trapline_runtime::yield_now().await;
    }
    Some(result)
}

/// Gives the old count.
fn set_count(cx: &Context<'_>, count: usize) -> Option<usize> {
    let node = cx.process.node();
    (1..=core(node).settings.schedulers.get()).contains(&count).then(|| {
        core(node).extension::<Online>().change(node, |state| {
            let old = state.wanted(node);
            state.wanted = Some(count);
            old
        })
    })
}

/// Gives the new state.
fn set_block(cx: &Context<'_>, request: Atom) -> Option<Atom> {
    let (blocks, kind) = match request.as_str() {
        "block" => (true, Block::All),
        "block_normal" => (true, Block::Normal),
        "unblock" => (false, Block::All),
        "unblock_normal" => (false, Block::Normal),
        _ => return None,
    };
    let (node, block) = (cx.process.node(), (cx.process.pid(), kind));
    let online = core(node).extension::<Online>();
    cx.process.pcb.adopt(online.clone()).ok()?;
    Some(online.change(node, |state| {
        if blocks {
            state.blocks.push(block);
        } else if let Some(at) = state.blocks.iter().position(|other| *other == block) {
            state.blocks.swap_remove(at);
        }
        state.multi_scheduling(node)
    }))
}
