//! Modules that wait for a [`Service`].
//!
//! Such a module is loaded like any other, but its functions are bound under a second name until the
//! service is up. So each call of one goes to the resolver, which decides who must wait.

use trapline_term::Atom;

use super::Code;
use crate::native::services::Service;

impl Code {
    /// The name that a module's functions are bound under for now.
    pub(crate) fn bound_name(&self, module: Atom) -> Atom {
        let is_held = Service::of(module).is_some_and(|it| !self.released.lock().contains(&it));
        is_held
            .then(|| Atom::new(&format!("{} (held)", module.as_str())).ok())
            .flatten()
            .unwrap_or(module)
    }

    /// Binds a service's modules under their own names. The second names stay, for calls on their way.
    pub(crate) fn release(&self, service: Service) {
        let modules = self.modules.write();
        for (&name, versions) in modules.iter() {
            if Service::of(name) == Some(service) {
                self.exports.replace(name, None, versions.current);
            }
        }
        self.released.lock().push(service);
    }
}
