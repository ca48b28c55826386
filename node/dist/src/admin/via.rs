//! Destinations that a module finds: `{via, Module, Name}`, as in OTP's behaviours.

use tonic::{Code, Status};
use trapline_runtime::{CallError, Mfa, Node, SpawnError};
use trapline_term::{Atom, Pid, Term, atom};

use super::commands::failure;

/// A destination of the form `{via, Module, Name}`.
#[derive(Debug)]
pub struct Via {
    /// What has `whereis_name/1` and `send/2`.
    pub module: Atom,
    /// What it is given.
    pub name: Term,
}

impl Via {
    /// `None` if `term` has another form.
    pub fn of(term: &Term) -> Option<Self> {
        let &[tag, module, name] = term.as_tuple()? else { return None };
        let module = module.as_atom().filter(|_| tag == atom!("via"))?;
        Some(Self { module, name: name.to_term() })
    }

    pub(super) async fn whereis(&self, node: &Node) -> Result<Pid, Status> {
        let found = self.apply(node, "whereis_name", None).await?;
        found.as_pid().ok_or_else(|| {
            let is_entity = self.module == atom!("trapline");
            let lack = if is_entity {
                "the node has no such type of entity"
            } else {
                "there is no such process"
            };
            failure(Code::FailedPrecondition, format_args!("cannot find {self}: {lack}"))
        })
    }

    pub(super) async fn send(&self, node: &Node, message: Term) -> Result<(), Status> {
        self.whereis(node).await?;
        let result = self.apply(node, "send", Some(message.clone())).await?;
        match result.as_tuple() {
            // Elixir's registry returns the message, whatever that is.
            Some(&[tag, why]) if tag == atom!("error") && result != message => Err(failure(
                Code::Unavailable,
                format_args!("cannot send to {self}: {:.1000}", why.to_term()),
            )),
            _ => Ok(()),
        }
    }

    async fn apply(&self, node: &Node, function: &str, more: Option<Term>) -> Result<Term, Status> {
        let args: Vec<_> = [self.name.clone()].into_iter().chain(more).collect();
        let applied = node.apply(node.name(), Mfa::new(self.module.as_str(), function, args));
        applied.await.map_err(|error| {
            let code = match error {
                CallError::NotStarted(SpawnError::Undefined(_)) => Code::NotFound,
                CallError::NotStarted(SpawnError::BadArguments(_)) => Code::InvalidArgument,
                _ => Code::Unavailable,
            };
            failure(code, format_args!("cannot reach {self}: {error}"))
        })
    }
}

impl std::fmt::Display for Via {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{{via,{:?},{:.200}}}", self.module, self.name)
    }
}
