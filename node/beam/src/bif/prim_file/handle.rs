//! Open files. Each belongs to the process that opened it, and is closed when that exits.

use std::io;
use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use rustix::io::Errno;
use trapline_builtins::blocking;
use trapline_runtime::Node;
use trapline_runtime::internal::beam::{Pcb, Resource, core};
use trapline_term::view::{List, Map};
use trapline_term::{Atom, Pid, Ref, TermRef, atom};

use super::names::Name;
use super::stream::{Modes, Stream};
use super::{FileReply, FileStatus, at};
use crate::vm::{Context, Entries, FromTerm, Reply, Result, Status};

bifs! { "prim_file":
    "close" / 1 => traps close,
    "open" / 2 => traps open,
}

#[derive(Default)]
struct Files(DashMap<Ref, Arc<OpenFile>>);

struct OpenFile {
    id: Ref,
    stream: Mutex<Stream>,
}

fn files(node: &Node) -> Arc<Files> {
    core(node).extension()
}

impl Resource for OpenFile {
    fn owner_exited(self: Arc<Self>, owner: &Arc<Pcb>) {
        files(owner.node()).0.remove(&self.id);
    }
}

/// The record `#file_descriptor{}`.
#[derive(Clone, Copy)]
pub(crate) struct Handle {
    id: Ref,
    owner: Pid,
    /// As in OTP, a read is refused by this, before it is known whether the file is still open.
    is_write_only: bool,
}

impl<'h> FromTerm<'h> for Handle {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let (_, _, data) = <(Atom, Atom, Map<'h>)>::from_term(term)?;
        let id = data.get(atom!("handle"))?.as_reference()?;
        let is_write_only = data.get(atom!("write_only"))?.as_bool()?;
        Some(Self { id, owner: data.get(atom!("owner"))?.as_pid()?, is_write_only })
    }
}

impl Handle {
    fn check<'h>(self, cx: &Context<'h>) -> Result<'h, Ref> {
        let is_owner = self.owner == cx.process.pid();
        is_owner.then_some(self.id).ok_or(atom!("not_on_controlling_process").into())
    }

    /// Like [`Handle::with`], for reading at the file's position.
    pub(super) async fn reading<'h, T: Send + 'static>(
        self,
        cx: &mut Context<'h>,
        work: impl FnOnce(&mut Stream) -> io::Result<T> + Send + 'static,
    ) -> Result<'h, io::Result<T>> {
        if self.is_write_only {
            return self.check(cx).map(|_| Err(Errno::BADF.into()));
        }
        self.with(cx, work).await
    }

    /// Works on the file, unless it is closed.
    pub(crate) async fn with<'h, T: Send + 'static>(
        self,
        cx: &mut Context<'h>,
        work: impl FnOnce(&mut Stream) -> io::Result<T> + Send + 'static,
    ) -> Result<'h, io::Result<T>> {
        let id = self.check(cx)?;
        let opened = files(cx.process.node()).0.get(&id).map(|opened| Arc::clone(&opened));
        Ok(blocking(move || work(&mut opened.ok_or(Errno::INVAL)?.stream.lock())).await)
    }
}

async fn open<'h>(cx: &mut Context<'h>, name: Name, modes: List<'h>) -> FileReply<TermRef<'h>> {
    let modes = Modes::parse(modes);
    let is_write_only = modes.is_write_only();
    Reply(at(name, |path| modes.open(path)).await.map(|stream| {
        let id = cx.process.node().make_ref();
        let opened = Arc::new(OpenFile { id, stream: Mutex::new(stream) });
        if cx.process.pcb.adopt(Arc::clone(&opened) as _).is_ok() {
            files(cx.process.node()).0.insert(id, opened);
        }
        let data = Entries([
            (atom!("handle"), cx.make(id)),
            (atom!("owner"), cx.own_pid()),
            (atom!("write_only"), cx.make(is_write_only)),
        ]);
        cx.make((atom!("file_descriptor"), atom!("prim_file"), data))
    }))
}

async fn close<'h>(cx: &mut Context<'h>, handle: Handle) -> Result<'h, FileStatus> {
    let id = handle.check(cx)?;
    let Some((_, opened)) = files(cx.process.node()).0.remove(&id) else {
        return Ok(Status(Err(Errno::INVAL.into())));
    };
    cx.process.pcb.release(&*opened);
    let close = move || Arc::into_inner(opened).map_or(Ok(()), |it| it.stream.into_inner().close());
    Ok(Status(blocking(close).await))
}
