//! Where a NIF library takes over the functions of a module, and monitors a process.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use trapline_runtime::internal::beam::{Pcb, Relations, Resource};
use trapline_term::{Ref, TermRef};

use super::context::Context;
use super::exception::Exception;

/// The library that one version of a module has loaded, if any. All of its functions take effect at once.
#[derive(Default)]
pub(crate) struct Nifs(pub(crate) OnceLock<Box<dyn NifLibrary>>);

/// A function is named by its index in [`Module::functions`](super::Module::functions).
pub(crate) trait NifLibrary: Any + Send + Sync {
    fn defines(&self, function: usize) -> bool;

    /// `None` if the library leaves this function to its Erlang code.
    fn call<'h>(
        &self,
        function: usize,
        cx: &mut Context<'h>,
        args: &[TermRef<'h>],
    ) -> Option<NifStep<'h>>;

    /// The module's code is gone.
    fn unload(&self);
}

/// What a process does after a call of a NIF.
pub(crate) enum NifStep<'h> {
    Return(TermRef<'h>),
    Raise(Box<Exception<'h>>),
    /// It passes this term to `trapline:resume_nif/1`, which gives the next such term or `[Result]`.
    Resume(TermRef<'h>),
}

impl Nifs {
    #[inline]
    pub(crate) fn library(&self) -> Option<&dyn NifLibrary> {
        self.0.get().map(Box::as_ref)
    }

    pub(crate) fn unload(&self) {
        self.library().inspect(|library| library.unload());
    }
}

impl fmt::Debug for Nifs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("library")
    }
}

/// A resource object's monitor, as the monitored process keeps it. It doesn't keep the object alive.
pub(crate) struct ResourceMonitor {
    /// The object's reference.
    pub(crate) holder: Ref,
    pub(crate) target: Weak<Pcb>,
    pub(crate) fire: Box<dyn Fn() + Send + Sync>,
}

impl ResourceMonitor {
    /// The object behind each such monitor on a process.
    pub(crate) fn holders(relations: &Relations) -> Vec<Ref> {
        let resources = relations.resources.values().map(|resource| &**resource as &dyn Any);
        resources.filter_map(|resource| Some(resource.downcast_ref::<Self>()?.holder)).collect()
    }

    pub(crate) fn cancel(&self) {
        self.target.upgrade().inspect(|target| target.release(self));
    }
}

impl Resource for ResourceMonitor {
    fn owner_exited(self: Arc<Self>, _: &Arc<Pcb>) {
        (self.fire)();
    }
}
