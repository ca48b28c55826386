//! Starting processes on other nodes. Every form of that is a request, and most then wait for its
//! reply.

use trapline_builtins::term_to_binary;
use trapline_runtime::internal::{RemoteSpawn, SpawnReplies, SpawnRequest};
use trapline_term::view::List;
use trapline_term::{Atom, Ref, TermRef, atom, atoms};

use crate::vm::{BadOptions, Context, Flags, FromTerm, SpawnOptions};

bifs! { "erlang":
    "spawn_request_abandon" / 1 => plain abandon,
}

bifs! { "erts_internal":
    "dist_spawn_request" / 4 => traps request,
}

fn abandon(cx: &mut Context<'_>, request: Ref) -> bool {
    cx.guest.abandon_spawn(request)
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
    let replies = SpawnReplies {
        tag: own.reply_tag.clone().unwrap_or_else(|| atom!("spawn_reply").into()),
        ok: own.reply_ok || !is_request,
        error: own.reply_error || !is_request,
    };
    let has_monitor = own.monitor.is_some();
    let spawn = match are_good {
        true => prepare(cx, node, call, own, &theirs).await,
        false => Err(atom!("badopt")),
    };
    let request = match spawn {
        Ok(spawn) => cx.guest.request_spawn(spawn, replies).await,
        Err(reason) => cx.guest.refuse_spawn(replies, reason),
    };
    if is_request { cx.make(request) } else { cx.make((request, has_monitor)) }
}

/// Whether this node handles a spawn option. The rest go to the other node, which may know more of
/// them.
fn is_for_the_parent(option: TermRef<'_>) -> bool {
    let name = if let Some(&[name, _]) = option.as_tuple() { name } else { option };
    name.as_atom()
        .is_some_and(|it| matches!(it.as_str(), "link" | "monitor" | "reply" | "reply_tag"))
}

async fn prepare<'h>(
    cx: &mut Context<'h>,
    node: Atom,
    (module, function, args): (Atom, Atom, List<'h>),
    SpawnOptions { link, monitor, .. }: SpawnOptions,
    theirs: &[TermRef<'h>],
) -> Result<RemoteSpawn, Atom> {
    let options = if theirs.is_empty() { Vec::new() } else { encode(cx.make(theirs)).await? };
    if options.len() > SpawnRequest::LONGEST_OPTIONS {
        return Err(atom!("badopt"));
    }
    let arity = u8::try_from(args.clone().count()).or(Err(atoms::SYSTEM_LIMIT))?;
    let (function, args) = ((module, function, arity.into()), encode(args.rest()).await?);
    Ok(RemoteSpawn {
        node,
        function,
        args,
        link,
        monitor,
        group_leader: cx.group_leader(),
        options,
    })
}

async fn encode(term: TermRef<'_>) -> Result<Vec<u8>, Atom> {
    let bytes = term_to_binary(term).await.or(Err(atoms::SYSTEM_LIMIT))?;
    Ok(bytes.into_bytes().into())
}
