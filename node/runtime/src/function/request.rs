//! From a spawn request to the code of a new process: which function runs, and who gets its result.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use trapline_term::{Atom, Pid, Ref, Term, atom_from_peer};

use super::failure::{Failed, Named};
use super::registry::{self, Start};
use super::{erpc, tuning};
use crate::address::reply::tag_for;
use crate::guest::{self, Application, Guest, Interpreter};
use crate::mailbox::form::Encoded;
use crate::mailbox::reader::Codec;
use crate::process::spawn::Options;
use crate::process::{Body, Origin, Pcb};
use crate::remote::signal::{SpawnRefusal, SpawnRequest};
use crate::{Node, Process, Reason, Reply};

/// A request that has been accepted, ready for a process to be created for it.
pub(crate) struct Child {
    pub(crate) origin: Origin,
    pub(crate) takes: fn() -> TypeId,
    pub(crate) options: Options,
    pub(crate) body: Box<dyn FnOnce(Arc<Pcb>) -> Body + Send>,
}

/// What a request says of its process, apart from the function and its arguments.
pub(super) struct Setting<'a> {
    node: &'a Node,
    interpreter: Option<Arc<dyn Interpreter>>,
    group_leader: Option<Pid>,
    /// A list of Erlang's options.
    options: Term,
}

/// Finds the function that `request` names, and decodes its arguments.
pub(crate) fn prepare(node: &Node, request: SpawnRequest) -> Result<Child, SpawnRefusal> {
    let mut options = Options::of(&request);
    let SpawnRequest { from, module, function, arity, group_leader, .. } = request;
    let args = Encoded::new(node, request.args, None);
    let setting = Setting {
        node,
        interpreter: guest::interpreter(node),
        group_leader,
        options: tuning::read(node, &request.options, &mut options.priority)?,
    };
    let name = (&*module, &*function, arity);
    let start = if request.unchecked {
        setting.start_as_erlang_does(name, args)?
    } else if request.answer {
        setting.start(name, args, true)?.answering(from, request.request)
    } else {
        setting.start(name, args, false)?
    };
    let Start { origin, takes, run } = start;
    let body = move |pcb: Arc<Pcb>| -> Body {
        pcb.set_group_leader(group_leader);
        Box::pin(run(pcb).map(|result| result.err().unwrap_or(Reason::NORMAL)))
    };
    Ok(Child { origin, takes, options, body: Box::new(body) })
}

impl Setting<'_> {
    fn start(
        &self,
        name @ (module, function, arity): (&str, &str, u32),
        args: Encoded,
        wants_result: bool,
    ) -> Result<Start, SpawnRefusal> {
        let missing = match registry::find(module, function, arity) {
            Ok(export) => {
                let start = export.start(self.node, args, wants_result);
                return start.map_err(|why| unfit(name, why));
            }
            Err(missing) => missing,
        };
        let interpreter = self.interpreter_of(module).ok_or(SpawnRefusal::Undefined(missing))?;
        Ok(self.interpret(interpreter, self.decode(name, args)?, wants_result))
    }

    /// Whatever is wrong with the function or with its arguments ends the process.
    fn start_as_erlang_does(
        &self,
        name: (&str, &str, u32),
        args: Encoded,
    ) -> Result<Start, SpawnRefusal> {
        let call = self.decode(name, args)?;
        Ok(erpc::serve(self, &call).unwrap_or_else(|| self.apply(call, false)))
    }

    pub(super) fn apply(&self, call: Named, wants_result: bool) -> Start {
        if let Some(export) = self.in_rust(&call) {
            let args = Encoded::of_term(self.node, call.args.as_ref());
            let start = export.start(self.node, args, wants_result);
            return start.unwrap_or_else(|why| call.failing(Failed::Badarg(why)));
        }
        match self.interpreter_of(call.module.as_str()) {
            Some(interpreter) => self.interpret(interpreter, call, wants_result),
            None => call.failing(Failed::Undef),
        }
    }

    /// Some of the functions in Rust stand in for built-ins, and Erlang gets the real ones.
    pub(super) fn in_rust(&self, call: &Named) -> Option<&'static registry::Export> {
        let Named { module, function, arity, .. } = *call;
        let export = registry::find(module.as_str(), function.as_str(), arity.into()).ok()?;
        let is_native = |it: &Arc<dyn Interpreter>| it.is_native(module, function, arity);
        (!self.interpreter.as_ref().is_some_and(is_native)).then_some(export)
    }

    pub(super) fn interpreter_of(&self, module: &str) -> Option<Arc<dyn Interpreter>> {
        self.interpreter.clone().filter(|it| it.has_module(module))
    }

    fn decode(
        &self,
        name @ (module, function, _): (&str, &str, u32),
        args: Encoded,
    ) -> Result<Named, SpawnRefusal> {
        let atom =
            |text| -> Result<Atom, _> { atom_from_peer(text).map_err(|why| unfit(name, why)) };
        let (module, function) = (atom(module)?, atom(function)?);
        let args = args.decode(self.node, Some(Codec::reading().decoder));
        Named::new(module, function, args.map_err(|why| unfit(name, why))?)
            .ok_or_else(|| unfit(name, "they are not a list of at most 255"))
    }

    /// If the module doesn't have the function, the process exits with `undef`.
    fn interpret(
        &self,
        interpreter: Arc<dyn Interpreter>,
        call: Named,
        wants_result: bool,
    ) -> Start {
        let origin = call.origin();
        let Named { module, function, args, .. } = call;
        let (group_leader, options) = (self.group_leader, self.options.clone());
        let application =
            Application { module, function, args, group_leader, options, wants_result };
        let run = move |pcb| {
            interpreter.apply(Guest(Process::new(pcb, Some(Codec::both_ways()))), application)
        };
        Start { origin, takes: TypeId::of::<Term>, run: Box::new(run) }
    }
}

fn unfit((module, function, arity): (&str, &str, u32), why: impl fmt::Display) -> SpawnRefusal {
    SpawnRefusal::BadArguments(format!("{module:.255}:{function:.255}/{arity}: {why}"))
}

impl Start {
    /// Has the result sent to `alias`.
    fn answering(self, caller: Pid, alias: Ref) -> Self {
        self.around(move |pcb, running| {
            running.map(move |result| {
                // A reply that was made and dropped would hide the exit reason from the caller.
                let result = result?;
                Reply::far(&pcb.node, caller, tag_for(alias)).force_send(result);
                Ok(Term::nil())
            })
        })
    }
}
