//! The requests of Erlang's I/O protocol.

use trapline_builtins::unicode::{Encoding, characters_to_binary};
use trapline_term::{Term, TermRef, atom, atoms};

use super::device::Device;
use super::input::Input;

/// A reply, or the reason in `{error, Reason}`.
type Reply = Result<Term, Term>;

/// Whether any part of a request wants input.
pub(super) fn reads(request: TermRef<'_>) -> bool {
    parts(request).any(|part| matches!(split(part).0, "get_chars" | "get_line" | "get_until"))
}

/// The reply to the last part of a request, or to the first that fails.
pub(super) async fn perform(
    device: &Device,
    mut input: Option<&mut Input>,
    request: TermRef<'_>,
) -> Term {
    let mut reply = atoms::OK.into();
    for part in parts(request) {
        match perform_part(device, input.as_deref_mut(), part).await {
            Ok(last) => reply = last,
            Err(reason) => return Term::tuple([atoms::ERROR.into(), reason]),
        }
    }
    reply
}

/// What `{requests, List}` holds, at any depth, or else the request itself.
fn parts(request: TermRef<'_>) -> impl Iterator<Item = TermRef<'_>> {
    let mut waiting = vec![request];
    std::iter::from_fn(move || {
        loop {
            let next = waiting.pop()?;
            let ("requests", [list]) = split(next) else { return Some(next) };
            let Some(list) = list.as_list() else { return Some(next) };
            waiting.extend(list.collect::<Vec<_>>().into_iter().rev());
        }
    })
}

/// A request's name and its arguments.
fn split(request: TermRef<'_>) -> (&'static str, &[TermRef<'_>]) {
    let (name, args) = match request.as_tuple() {
        Some([name, args @ ..]) => (*name, args),
        _ => (request, &[][..]),
    };
    (name.as_atom().map_or("", |name| name.as_str()), args)
}

pub(super) fn encoding(name: TermRef<'_>) -> Option<Encoding> {
    match name.as_atom()?.as_str() {
        "latin1" => Some(Encoding::Latin1),
        "unicode" | "utf8" => Some(Encoding::Utf8),
        _ => None,
    }
}

async fn perform_part(device: &Device, input: Option<&mut Input>, request: TermRef<'_>) -> Reply {
    let (name, args) = split(request);
    // An old client names no encoding, and means Latin-1.
    let (wanted, args) = match args.first().copied().and_then(encoding) {
        Some(named) if args.len() > 1 => (named, &args[1..]),
        _ => (Encoding::Latin1, args),
    };
    let unsupported = || atom!("enotsup").into();
    match (name, args, input) {
        ("put_chars", &[chars], _) => {
            write(device, &text(chars, wanted).await.ok_or_else(|| request.to_term())?)
        }
        ("put_chars", &[module, function, args], _) => {
            let chars = call(device, module, function, args.into()).await?;
            write(device, &text(chars.as_ref(), wanted).await.ok_or_else(|| function.to_term())?)
        }
        ("get_line", &[prompt], Some(input)) => {
            ask(device, prompt).await?;
            let line = input.line(device.options().encoding);
            deliver(device, line.map(|line| line.replace("\r\n", "\n")), wanted)
        }
        ("get_chars", &[prompt, count], Some(input)) => {
            let count = count.as_int().and_then(|count| count.try_into().ok());
            let count = count.ok_or_else(|| request.to_term())?;
            ask(device, prompt).await?;
            deliver(device, input.characters(count, device.options().encoding), wanted)
        }
        ("get_until", &[prompt, module, function, args], Some(input)) => {
            let result = read_until(device, input, prompt, [module, function, args]).await?;
            if device.options().binary
                && result.as_list().is_some()
                && let Some(text) = text(result.as_ref(), wanted).await
            {
                return deliver(device, Some(text), wanted);
            }
            Ok(result)
        }
        ("setopts", &[options], _) => {
            device.set_options(options).map(|()| atoms::OK.into()).ok_or_else(unsupported)
        }
        ("getopts", [], _) => Ok(device.list_options()),
        ("get_geometry", &[side], _) => match device.geometry() {
            Some((columns, _)) if side == atom!("columns") => Ok(columns.into()),
            Some((_, rows)) if side == atom!("rows") => Ok(rows.into()),
            _ => Err(unsupported()),
        },
        ("get_password", ..) => Err(unsupported()),
        _ => Err(atom!("request").into()),
    }
}

async fn text(chars: TermRef<'_>, from: Encoding) -> Option<String> {
    let bytes = characters_to_binary(chars, from, Encoding::Utf8).await.ok()?;
    String::from_utf8(bytes.to_vec()).ok()
}

fn write(device: &Device, text: &str) -> Reply {
    device.write(text).map(|()| atoms::OK.into()).map_err(|_| atom!("terminated").into())
}

/// If the call fails, the reason is the function's name.
async fn call(device: &Device, module: TermRef<'_>, function: TermRef<'_>, args: Term) -> Reply {
    let (module, name) = module.as_atom().zip(function.as_atom()).ok_or(atom!("request"))?;
    device.applier.call(module, name, args).await.map_err(|reason| {
        tracing::debug!(?module, function = ?name, %reason, "an I/O request's function has failed");
        name.into()
    })
}

/// Writes a prompt.
async fn ask(device: &Device, prompt: TermRef<'_>) -> Reply {
    if let Some(prompt) = prompt.as_atom() {
        return write(device, prompt.as_str());
    }
    let args = Term::list([prompt.into(), atom!("unicode").into()]);
    let chars = call(device, atom!("io_lib").into(), atom!("format_prompt").into(), args).await?;
    write(device, &text(chars.as_ref(), Encoding::Utf8).await.unwrap_or_default())
}

/// Input, in the form that the client wants.
fn deliver(device: &Device, text: Option<String>, wanted: Encoding) -> Reply {
    let Some(text) = text else { return Ok(atom!("eof").into()) };
    let binary = device.options().binary;
    if wanted != Encoding::Latin1 {
        return Ok(if binary { text.into() } else { Term::charlist(&text) });
    }
    match text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>() {
        Ok(bytes) if binary => Ok(Term::binary(bytes)),
        Ok(_) => Ok(Term::charlist(&text)),
        Err(_) => {
            let reason = [atom!("no_translation"), atom!("unicode"), atom!("latin1")];
            Err(Term::tuple(reason.map(Term::from)))
        }
    }
}

/// Feeds lines to the client's function until it has a result.
async fn read_until(
    device: &Device,
    input: &mut Input,
    prompt: TermRef<'_>,
    [module, function, args]: [TermRef<'_>; 3],
) -> Reply {
    let (mut continuation, encoding) = (Term::nil(), device.options().encoding);
    loop {
        ask(device, prompt).await?;
        let line = input.line(encoding);
        let data = line.as_deref().map_or(atom!("eof").into(), Term::charlist);
        let args = Term::improper_list([continuation, data], args.into());
        let step = call(device, module, function, args).await?;
        match split(step.as_ref()) {
            ("done", &[result, rest]) => {
                input.put_back(&text(rest, Encoding::Utf8).await.unwrap_or_default(), encoding);
                return Ok(result.into());
            }
            ("more", &[next]) if line.is_some() => continuation = next.into(),
            ("more", [_]) => return Ok(atom!("eof").into()),
            _ => return Err(function.into()),
        }
    }
}
