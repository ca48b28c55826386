//! The module `erl_prim_loader`, which reads as `prim_file` does, but gives no reason for an error.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use trapline_term::{Binary, TermRef, atoms};

use super::prim_file::info::by_name;
use super::prim_file::names::{Name, RawName};
use super::prim_file::paths::{list, read};
use super::prim_file::{FileReply, at};
use crate::vm::{Context, IntoTerm};

bifs! { "erl_prim_loader":
    "get_file" / 1 => traps fetch_with_name,
    "list_dir" / 1 => traps fetch_list,
    "read_file" / 1 => traps fetch,
    "read_file_info" / 1 => traps fetch_info(.., Path::metadata),
    "read_link_info" / 1 => traps fetch_info(.., Path::symlink_metadata),
}

async fn fetch_info<'h>(
    cx: &mut Context<'h>,
    name: Name,
    stat: fn(&Path) -> io::Result<Metadata>,
) -> TermRef<'h> {
    let reply = by_name(name, TermRef::nil(), stat).await;
    without_reason(cx, reply)
}

async fn fetch<'h>(cx: &mut Context<'h>, name: Name) -> TermRef<'h> {
    let reply = read(name).await;
    without_reason(cx, reply)
}

async fn fetch_with_name<'h>(cx: &mut Context<'h>, name: Name) -> TermRef<'h> {
    match at(name, |path| Ok((Binary::from(fs::read(&path)?), RawName(path.into())))).await {
        Ok((bytes, name)) => cx.make((atoms::OK, bytes, name)),
        Err(_) => atoms::ERROR.into(),
    }
}

async fn fetch_list<'h>(cx: &mut Context<'h>, name: Name) -> TermRef<'h> {
    let reply = list(name).await;
    without_reason(cx, reply)
}

fn without_reason<'h>(cx: &mut Context<'h>, reply: FileReply<impl IntoTerm<'h>>) -> TermRef<'h> {
    reply.0.map_or(atoms::ERROR.into(), |value| cx.make((atoms::OK, value)))
}
