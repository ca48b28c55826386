//! From a destination to a process or a connection.

use std::sync::Arc;

use trapline_term::{Atom, Pid};

use crate::Dest;
use crate::node::Core;
use crate::process::Pcb;
use crate::remote::net_kernel;
use crate::remote::signal::Target;

pub(crate) enum Place {
    Here(Target),
    On(Atom, Target),
}

impl Core {
    #[inline]
    pub(crate) fn locate(&self, dest: Dest) -> Place {
        let (node, target) = match dest {
            Dest::Name(name) => return Place::Here(Target::Name(name)),
            Dest::NameOn(name, node) => (node.atom(), Target::Name(name)),
            Dest::Pid(pid) => (pid.node(), Target::Pid(pid)),
            Dest::Alias(alias) => (alias.node(), Target::Alias(alias)),
        };
        if node == self.name().atom() { Place::Here(target) } else { Place::On(node, target) }
    }

    /// The process with this pid, if it belongs to this incarnation of this node.
    #[inline]
    pub(crate) fn process(&self, pid: Pid) -> Option<Arc<Pcb>> {
        (pid == self.pid(pid.id())).then(|| self.processes.get(pid.id())).flatten()
    }

    pub(crate) fn find(&self, target: Target) -> Option<Arc<Pcb>> {
        match target {
            Target::Pid(pid) => self.process(pid),
            Target::Name(name) => self.holder(name).or_else(|| self.start_named(name)),
            Target::Alias(alias) => self.alias_owner(alias),
        }
    }

    #[inline]
    fn holder(&self, name: Atom) -> Option<Arc<Pcb>> {
        self.names.get(&name).map(|entry| Arc::clone(&entry))
    }

    /// Some servers start only when somebody asks for them.
    #[cold]
    fn start_named(&self, name: Atom) -> Option<Arc<Pcb>> {
        let node = self.node()?;
        if name == net_kernel::name() {
            net_kernel::start(&node);
        } else if let Some(relay) = crate::guest::interpreter(&node)?.start_named(&node, name) {
            return self.process(relay);
        }
        self.holder(name)
    }

    /// The process that `dest` names, if it is on this node.
    pub(crate) fn local(&self, dest: Dest) -> Option<Arc<Pcb>> {
        match self.locate(dest) {
            Place::Here(target) => self.find(target),
            Place::On(..) => None,
        }
    }
}
