//! Files in memory: the driver under OTP's `ram_file`, which sends it commands as bytes.
//!
//! A reference stands where OTP has a port, so the file is freed with the last copy of its descriptor.

use std::io;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use rustix::io::{Errno, Result};
use trapline_builtins::iodata;
use trapline_term::view::List;
use trapline_term::{Binary, TermRef, atom, atoms};

use super::prim_file::{FileReply, badarg};
use super::support::{bulk, resource};
use crate::vm::{Context, Reply, Status};

bifs! { "ram_file":
    "call_port" / 2 => traps call,
    "ll_close" / 1 => plain close,
    "ll_open" / 3 => traps open,
}

/// The bits of a mode.
const READ: u32 = 1;
const WRITE: u32 = 2;

/// The commands give positions in 32 bits, with a sign.
const LARGEST: usize = i32::MAX as usize;

struct Handle {
    /// `None` once it is closed.
    file: Mutex<Option<RamFile>>,
    is_binary: bool,
}

struct RamFile {
    bytes: Vec<u8>,
    position: usize,
    mode: u32,
}

enum Command {
    /// Without a position, these use the file's own and move it on.
    Read {
        at: Option<usize>,
        len: usize,
    },
    Write {
        at: Option<usize>,
        bytes: Bytes,
    },
    Seek {
        offset: isize,
        whence: i32,
    },
    Truncate,
    Contents,
    Size,
    /// Syncing, advice and allocating, which mean nothing in memory.
    Nothing,
}

enum Response {
    Ok,
    Number(usize),
    Data(Vec<u8>),
}

impl Command {
    fn parse(mut bytes: Bytes) -> Option<Self> {
        let code = bytes.try_get_u8().ok()?;
        let mut number = || bytes.try_get_i32().ok();
        let mut count = || usize::try_from(number()?).ok();
        Some(match code {
            2 => Self::Read { at: None, len: count()? },
            3 => Self::Seek { offset: number()? as isize, whence: number()? },
            4 => Self::Write { at: None, bytes },
            9 | 19 | 38 | 39 => Self::Nothing,
            14 => Self::Truncate,
            17 => Self::Read { at: Some(count()?), len: count()? },
            18 => Self::Write { at: Some(count()?), bytes },
            30 => Self::Contents,
            37 => Self::Size,
            _ => return None,
        })
    }
}

impl RamFile {
    /// About how many bytes a command copies or clears.
    fn cost(&self, command: &Command) -> usize {
        let size = self.bytes.len();
        match command {
            Command::Read { len, .. } => size.min(*len),
            Command::Write { at, bytes } => {
                let end = at.unwrap_or(self.position) + bytes.len();
                if end > self.bytes.capacity() {
                    end
                } else {
                    bytes.len().max(end.saturating_sub(size))
                }
            }
            Command::Truncate => self.position.saturating_sub(size),
            Command::Contents => size,
            Command::Seek { .. } | Command::Size | Command::Nothing => 0,
        }
    }

    fn perform(&mut self, command: Command) -> Result<Response> {
        let lacks = |permission| self.mode & permission == 0;
        Ok(match command {
            Command::Read { .. } if lacks(READ) => return Err(Errno::BADF),
            Command::Write { .. } if lacks(WRITE) => return Err(Errno::BADF),
            Command::Truncate if lacks(WRITE) => return Err(Errno::ACCESS),
            Command::Read { at, len } => {
                let rest = self.bytes.get(at.unwrap_or(self.position)..).unwrap_or_default();
                let part = rest[..len.min(rest.len())].to_vec();
                self.position += at.map_or(part.len(), |_| 0);
                Response::Data(part)
            }
            Command::Write { at, bytes } => {
                let start = at.unwrap_or(self.position);
                self.resize(self.bytes.len().max(start + bytes.len()))?;
                self.bytes[start..][..bytes.len()].copy_from_slice(&bytes);
                self.position += at.map_or(bytes.len(), |_| 0);
                Response::Number(bytes.len())
            }
            Command::Seek { offset, whence } => {
                let starts = [0, self.position, self.bytes.len()];
                let to = starts.get(whence as usize).and_then(|it| it.checked_add_signed(offset));
                self.position = to.filter(|&to| to <= LARGEST).ok_or(Errno::INVAL)?;
                Response::Number(self.position)
            }
            Command::Truncate => self.resize(self.position).map(|()| Response::Ok)?,
            Command::Contents => Response::Data(self.bytes.clone()),
            Command::Size => Response::Number(self.bytes.len()),
            Command::Nothing => Response::Ok,
        })
    }

    fn resize(&mut self, size: usize) -> Result<()> {
        if size > LARGEST {
            return Err(Errno::FBIG);
        }
        self.bytes.try_reserve(size.saturating_sub(self.bytes.len())).or(Err(Errno::NOMEM))?;
        self.bytes.resize(size, 0);
        Ok(())
    }
}

async fn open<'h>(
    cx: &mut Context<'h>,
    data: TermRef<'h>,
    mode: u32,
    mut options: List<'h>,
) -> FileReply<TermRef<'h>> {
    let Ok(contents) = iodata::to_binary(data).await else { return Reply(Err(badarg())) };
    let size = contents.len();
    let bytes = bulk::run(size, move || contents.to_vec()).await;
    let is_binary = options.any(|option| option == atom!("binary"));
    let file = Mutex::new(Some(RamFile { bytes, position: 0, mode }));
    Reply(Ok(resource::make(cx, Arc::new(Handle { file, is_binary }), size)))
}

fn find<'h>(cx: &Context<'h>, reference: TermRef<'h>) -> Option<Arc<Handle>> {
    resource::find::<Arc<Handle>>(cx, reference).map(|handle| Arc::clone(&handle))
}

fn close<'h>(cx: &mut Context<'h>, reference: TermRef<'h>) {
    drop(find(cx, reference).map(|handle| handle.file.lock().take()));
}

async fn call<'h>(cx: &mut Context<'h>, reference: TermRef<'h>, data: TermRef<'h>) -> TermRef<'h> {
    let Ok(bytes) = iodata::to_binary(data).await else { return cx.make(Status(Err(badarg()))) };
    let Some((handle, command)) = find(cx, reference).zip(Command::parse(bytes.into_bytes()))
    else {
        return cx.make(Status(Err(io::Error::from(Errno::INVAL))));
    };
    let is_binary = handle.is_binary;
    let cost = handle.file.lock().as_ref().map_or(0, |file| file.cost(&command));
    let perform = move || handle.file.lock().as_mut().ok_or(Errno::INVAL)?.perform(command);
    match bulk::run(cost, perform).await {
        Ok(Response::Ok) => atoms::OK.into(),
        Ok(Response::Number(number)) => cx.make((atoms::OK, number)),
        Ok(Response::Data(bytes)) if is_binary => {
            cx.make((atoms::OK, (bytes.len(), Binary::from(bytes))))
        }
        Ok(Response::Data(bytes)) => {
            let list = iodata::byte_list(&bytes).await;
            cx.make((atoms::OK, (bytes.len(), list)))
        }
        Err(errno) => cx.make(Status(Err(io::Error::from(errno)))),
    }
}
