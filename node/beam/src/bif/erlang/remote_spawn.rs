//! Starting processes on other nodes. Every form of that is a request, and most then wait for its
//! reply.

use super::monitors::Down;
use std::sync::Arc;
use trapline_builtins::term_to_binary;
use trapline_runtime::SpawnError;
use trapline_runtime::internal::beam::SpawnRequest;
use trapline_runtime::internal::beam::{Message, Payload, abandon_spawn, request_spawn};
use trapline_term::view::List;
use trapline_term::{Atom, Pid, Ref, Term, TermRef, atom, atoms};

use crate::vm::{BadOptions, Context, Flags, FromTerm, SpawnOptions};

bifs! { "erlang":
    "spawn_request_abandon" / 1 => plain abandon,
}

bifs! { "erts_internal":
    "dist_spawn_request" / 4 => traps request,
}

fn abandon(cx: &mut Context<'_>, request: Ref) -> bool {
    let abandon = |serial| abandon_spawn(&cx.process.pcb, serial, atom!("abandoned").into());
    cx.process.pcb.serial_of(request).is_some_and(abandon)
}

/// For `spawn_opt` this gives the request and whether it has a monitor, and otherwise the request
/// alone. What is wrong with the arguments is returned, for `erlang` to raise.
async fn request<'h>(
    cx: &mut Context<'h>,
    node: TermRef<'h>,
    call: TermRef<'h>,
    options: TermRef<'h>,
    caller: Atom,
) -> TermRef<'h> {
    let (Some(node), Some(call), Some(options)) =
        (node.as_atom(), FromTerm::from_term(call), options.as_list())
    else {
        return atoms::BADARG.into();
    };
    let is_request = caller == atom!("spawn_request");
    let (own, theirs): (Vec<_>, Vec<_>) = options.partition(|&option| is_for_the_parent(option));
    let (own, are_good) = match SpawnOptions::parse(cx.make(&*own), is_request, Flags::default()) {
        Ok(own) => (own, true),
        Err(BadOptions::Badopt(own)) => (*own, false),
        Err(BadOptions::NotAList) => return atoms::BADARG.into(),
    };
    let (parent, serial) = (&cx.process.pcb, cx.process.pcb.next_serial());
    let request = parent.reference(serial);
    let replies = Replies {
        request,
        tag: own.reply_tag.clone().unwrap_or_else(|| atom!("spawn_reply").into()),
        ok: own.reply_ok || !is_request,
        error: own.reply_error || !is_request,
    };
    let has_monitor = own.monitor.is_some();
    let sent = match are_good {
        true => send(cx, (node, serial), call, own, &theirs, replies.clone()).await,
        false => Err(atom!("badopt")),
    };
    sent.err()
        .and_then(|reason| replies.message(Err(reason)))
        .map(|reply| parent.mailbox().force(reply));
    if is_request { cx.make(request) } else { cx.make((request, has_monitor)) }
}

/// Whether this node handles a spawn option. The rest go to the other node, which may know more of
/// them.
fn is_for_the_parent(option: TermRef<'_>) -> bool {
    let name = if let Some(&[name, _]) = option.as_tuple() { name } else { option };
    name.as_atom()
        .is_some_and(|it| matches!(it.as_str(), "link" | "monitor" | "reply" | "reply_tag"))
}

async fn send<'h>(
    cx: &mut Context<'h>,
    (node, serial): (Atom, u64),
    (module, function, args): (Atom, Atom, List<'h>),
    SpawnOptions { link, monitor, .. }: SpawnOptions,
    theirs: &[TermRef<'h>],
    replies: Replies,
) -> Result<(), Atom> {
    let options = if theirs.is_empty() { Vec::new() } else { encode(cx.make(theirs)).await? };
    if options.len() > SpawnRequest::LONGEST_OPTIONS {
        return Err(atom!("badopt"));
    }
    let arity = u8::try_from(args.clone().count()).or(Err(atoms::SYSTEM_LIMIT))?;
    let name = (module.as_str().into(), function.as_str().into(), arity.into());
    let args = Payload { bytes: encode(args.rest()).await?, ..Payload::default() };
    let parent = &cx.process.pcb;
    let mut request = SpawnRequest::new(parent.pid(), replies.request, name, args);
    (request.link, request.monitor, request.unchecked) = (link, monitor.is_some(), true);
    (request.options.group_leader, request.erlang_options) = (Some(cx.group_leader()), options);
    let holder = Arc::clone(parent);
    let monitor = monitor.map(|options| {
        Box::new(move |child: Pid| Down::on_process(child.into()).entry(&holder, serial, options))
            as _
    });
    let tell = move |outcome| match outcome {
        Err(SpawnError::ParentExited) => None,
        outcome => replies.message(Result::map_err(outcome, reason_for)),
    };
    request_spawn(parent, serial, node, request, monitor, tell).await.map_err(reason_for)
}

fn reason_for(error: SpawnError) -> Atom {
    match error {
        SpawnError::BadOption => atom!("badopt"),
        SpawnError::BadArguments(_) => atoms::BADARG,
        SpawnError::SystemLimit | SpawnError::Unsendable(_) => atoms::SYSTEM_LIMIT,
        _ => atoms::NOCONNECTION,
    }
}

/// Which replies a parent wants, as `{Tag, Request, ok | error, Pid | Reason}`.
#[derive(Clone)]
struct Replies {
    tag: Term,
    request: Ref,
    ok: bool,
    error: bool,
}

impl Replies {
    fn message(self, result: Result<Pid, Atom>) -> Option<Message> {
        let (outcome, value): (_, Term) = match result {
            Ok(child) if self.ok => (atoms::OK, child.into()),
            Err(reason) if self.error => (atoms::ERROR, reason.into()),
            _ => return None,
        };
        Some(Message::moved(Term::tuple([self.tag, self.request.into(), outcome.into(), value])))
    }
}

async fn encode(term: TermRef<'_>) -> Result<Vec<u8>, Atom> {
    let bytes = term_to_binary(term).await.or(Err(atoms::SYSTEM_LIMIT))?;
    Ok(bytes.into_bytes().into())
}
