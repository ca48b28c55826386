//! Getting rid of a module's old version.
//!
//! A process can enter an old version only by calling one of its funs. So a purge disables those
//! first, and then a process that it has found outside stays outside. One that calls such a fun
//! meanwhile waits for the purge to end.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use trapline_runtime::Node;
use trapline_term::heap::Raw;
use trapline_term::{Atom, Pid, TermRef};

use super::Loader;
use crate::error::{LoadError, Result};
use crate::vm::{Instruction, Label, Lambda, Module, ModuleLock, ProcessView, system_task};

/// What a purge does about the processes that run the old version.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purge {
    /// The purge fails.
    Soft,
    /// The purge kills them.
    Hard,
}

impl Loader {
    /// Removes a module's old version, if it has one, and says whether that killed any process.
    pub(crate) async fn purge(&self, name: Atom, purge: Purge) -> Result<bool> {
        let work = |loader: Self| async move {
            loader.purge_locked(&loader.lock(name).await?, purge).await
        };
        self.in_task(work).await?
    }

    pub(super) async fn purge_locked(&self, lock: &ModuleLock, purge: Purge) -> Result<bool> {
        let Some(old) = self.beam.code.versions(lock.module).old else { return Ok(false) };
        let entries: Vec<_> = old.lambdas.iter().map(Lambda::code).collect();
        old.lambdas.iter().for_each(|lambda| lambda.define(Label::NONE));
        let users = users(&self.node, old, self.beam.code.purge_batch.load(Relaxed)).await;
        if purge == Purge::Soft && !users.is_empty() {
            old.lambdas.iter().zip(entries).for_each(|(lambda, code)| lambda.define(code));
            return Err(LoadError::InUse(old.name, users));
        }
        for &user in &users {
            self.node.kill(user).await;
            while system_task(&self.node, user, |_| ()).await.is_some() {}
        }
        self.beam.code.modules.write().entry(old.name).or_default().old = None;
        old.nifs.unload();
        Ok(!users.is_empty())
    }

    /// The code of a fun, once any purge that has disabled it is over.
    pub(crate) async fn settled_lambda(&self, fun: TermRef<'_>) -> Option<&'static Lambda> {
        let _lock = self.lock(fun.fun_head()?.module).await;
        self.beam.code.lambda_of(fun).filter(|lambda| lambda.code() != Label::NONE)
    }
}

async fn users(node: &Node, version: &'static Module, batch: usize) -> Vec<Pid> {
    let mut users = Vec::new();
    for batch in node.processes().chunks(batch) {
        let ask =
            |pid| system_task(node, pid, move |process| runs(process, version).then_some(pid));
        let answers = join_all(batch.iter().map(|process| ask(process.pid))).await;
        users.extend(answers.into_iter().flatten().flatten());
    }
    users
}

/// Whether a process is in a version of a module, or will return to it.
pub(crate) fn runs(process: &ProcessView<'_>, version: &Module) -> bool {
    // A BIF's tail call keeps its caller's frame until it returns, where OTP's would have left.
    let is_inside = |at: usize| !matches!(version.code[at], Instruction::Return { .. });
    version.index_of(process.pc).is_some_and(is_inside)
        || process.stack.returns().any(|address| version.index_of(address).is_some())
}
