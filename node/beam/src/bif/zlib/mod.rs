//! The primitives under OTP's `zlib`. That module feeds a stream in chunks of a few kilobytes, so a
//! process is preempted between them.

mod codec;
mod stream;

use std::sync::Arc;

use parking_lot::Mutex;
use trapline_builtins::iodata;
use trapline_term::{Atom, Binary, Pid, Term, TermRef, atom, atoms};

use self::codec::{Codec, Direction, Outcome, Status};
use self::stream::{AfterEnd, Progress, Stream};
use super::support::byte_queue::ByteQueue;
use super::support::{bulk, resource};
use crate::vm::{Context, Fault, FromTerm, Items, Result};

/// What a handle counts for on a heap, so that a collection soon frees those that are dropped unclosed.
const WEIGHT: usize = 32 << 10;

bifs! { "zlib":
    "clearStash_nif" / 1 => plain set_stash(.., None),
    "close_nif" / 1 => plain close,
    "deflateEnd_nif" / 1 => plain end(.., Direction::Deflate),
    "deflateInit_nif" / 6 => plain deflate_init,
    "deflateParams_nif" / 3 => plain deflate_parameters,
    "deflateReset_nif" / 1 => plain reset(.., Direction::Deflate),
    "deflateSetDictionary_nif" / 2 => traps set_dictionary(.., Direction::Deflate),
    "deflate_nif" / 4 => plain advance(.., Direction::Deflate),
    "enqueue_nif" / 2 => traps enqueue,
    "getStash_nif" / 1 => plain get_stash,
    "inflateEnd_nif" / 1 => plain end(.., Direction::Inflate),
    "inflateGetDictionary_nif" / 1 => plain get_dictionary,
    "inflateInit_nif" / 3 => plain inflate_init,
    "inflateReset_nif" / 1 => plain reset(.., Direction::Inflate),
    "inflateSetDictionary_nif" / 2 => traps set_dictionary(.., Direction::Inflate),
    "inflate_nif" / 4 => plain advance(.., Direction::Inflate),
    "open_nif" / 0 => plain open,
    "setStash_nif" / 2 => plain set_stash,
    "set_controller_nif" / 2 => plain set_controller,
}

/// What `zlib:open/0` gives a reference to. Only its controller ever locks the stage.
struct Handle {
    controller: Mutex<Pid>,
    stage: Mutex<Stage>,
}

enum Stage {
    Idle,
    Running(Stream),
    Closed,
}

/// The most that one call takes or gives.
struct ChunkSize(usize);

impl FromTerm<'_> for ChunkSize {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        u16::from_term(term).filter(|&size| size > 0).map(|size| Self(size.into()))
    }
}

impl FromTerm<'_> for AfterEnd {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        [Self::Error, Self::Reset, Self::Cut].get(usize::from_term(term)?).copied()
    }
}

fn not_initialized() -> Atom {
    atom!("not_initialized")
}

impl Handle {
    fn find<'h>(cx: &Context<'h>, reference: TermRef<'h>) -> Result<'h, Arc<Self>> {
        let handle = resource::find::<Arc<Self>>(cx, reference).ok_or(Fault::Badarg)?;
        let is_controller = *handle.controller.lock() == cx.process.pid();
        is_controller.then(|| Arc::clone(&handle)).ok_or(atom!("not_on_controlling_process").into())
    }

    fn start(&self, make: impl FnOnce() -> Outcome<Stream>) -> Outcome<()> {
        let stage = &mut *self.stage.lock();
        let Stage::Idle = stage else { return Err(atom!("already_initialized")) };
        *stage = Stage::Running(make()?);
        Ok(())
    }

    fn any_stream<T>(&self, work: impl FnOnce(&mut Stream) -> Outcome<T>) -> Outcome<T> {
        match &mut *self.stage.lock() {
            Stage::Running(stream) => work(stream),
            Stage::Idle | Stage::Closed => Err(not_initialized()),
        }
    }

    fn stream<T>(
        &self,
        direction: Direction,
        work: impl FnOnce(&mut Stream) -> Outcome<T>,
    ) -> Outcome<T> {
        self.any_stream(|stream| match stream.codec.direction() == direction {
            true => work(stream),
            false => Err(not_initialized()),
        })
    }

    fn end(&self, direction: Direction) -> Outcome<()> {
        let stage = &mut *self.stage.lock();
        match std::mem::replace(stage, Stage::Idle) {
            Stage::Running(stream) if stream.codec.direction() == direction => stream.end(),
            other => {
                *stage = other;
                Err(not_initialized())
            }
        }
    }
}

fn open<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let handle = Handle { controller: cx.process.pid().into(), stage: Stage::Idle.into() };
    resource::make(cx, Arc::new(handle), WEIGHT)
}

fn close<'h>(cx: &mut Context<'h>, z: TermRef<'h>) -> Result<'h, ()> {
    match std::mem::replace(&mut *Handle::find(cx, z)?.stage.lock(), Stage::Closed) {
        Stage::Closed => Err(not_initialized().into()),
        Stage::Idle | Stage::Running(_) => Ok(()),
    }
}

fn set_controller<'h>(cx: &mut Context<'h>, z: TermRef<'h>, to: Pid) -> Result<'h, ()> {
    if to.node() != cx.process.pid().node() {
        return Err(Fault::Badarg);
    }
    *Handle::find(cx, z)?.controller.lock() = to;
    Ok(())
}

fn deflate_init<'h>(
    cx: &mut Context<'h>,
    z: TermRef<'h>,
    level: i32,
    method: i32,
    window_bits: i32,
    memory_level: i32,
    strategy: i32,
) -> Result<'h, ()> {
    Ok(Handle::find(cx, z)?.start(|| {
        let codec = Codec::deflater(level, method, window_bits, memory_level, strategy)?;
        Ok(Stream::new(codec, window_bits, None))
    })?)
}

fn inflate_init<'h>(
    cx: &mut Context<'h>,
    z: TermRef<'h>,
    window_bits: i32,
    after_end: AfterEnd,
) -> Result<'h, ()> {
    let make = || Ok(Stream::new(Codec::inflater(window_bits)?, window_bits, Some(after_end)));
    Ok(Handle::find(cx, z)?.start(make)?)
}

fn end<'h>(cx: &mut Context<'h>, z: TermRef<'h>, direction: Direction) -> Result<'h, ()> {
    Ok(Handle::find(cx, z)?.end(direction)?)
}

fn reset<'h>(cx: &mut Context<'h>, z: TermRef<'h>, direction: Direction) -> Result<'h, ()> {
    Ok(Handle::find(cx, z)?.stream(direction, Stream::reset)?)
}

fn deflate_parameters<'h>(
    cx: &mut Context<'h>,
    z: TermRef<'h>,
    level: i32,
    strategy: i32,
) -> Result<'h, Atom> {
    let change = |stream: &mut Stream| stream.codec.set_parameters(level, strategy);
    let status = Handle::find(cx, z)?.stream(Direction::Deflate, change)?;
    Ok(if status == Status::Stalled { atom!("buf_error") } else { atoms::OK })
}

/// Gives the dictionary's checksum when deflating, and `ok` when inflating.
async fn set_dictionary<'h>(
    cx: &mut Context<'h>,
    z: TermRef<'h>,
    data: TermRef<'h>,
    direction: Direction,
) -> Result<'h> {
    let dictionary = iodata::to_binary(data).await?;
    let (handle, len) = (Handle::find(cx, z)?, dictionary.len());
    let set = move |stream: &mut Stream| {
        stream.codec.set_dictionary(&dictionary)?;
        if !stream.is_raw || direction == Direction::Inflate {
            return Ok(stream.codec.checksum());
        }
        // zlib keeps no checksum for a raw stream. OTP makes one that starts from 0, not from 1.
        let mut sum = adler2::Adler32::from_checksum(0);
        sum.write_slice(&dictionary);
        Ok(sum.checksum())
    };
    let checksum = bulk::run(len, move || handle.stream(direction, set)).await?;
    Ok(if direction == Direction::Deflate { checksum.into() } else { atoms::OK.into() })
}

fn get_dictionary<'h>(cx: &mut Context<'h>, z: TermRef<'h>) -> Result<'h> {
    let bytes = Handle::find(cx, z)?.stream(Direction::Inflate, |it| it.codec.dictionary())?;
    Ok(cx.make(&bytes[..]))
}

async fn enqueue<'h>(cx: &mut Context<'h>, z: TermRef<'h>, iovec: TermRef<'h>) -> Result<'h, ()> {
    let input = ByteQueue::of_iovec(iovec).await.ok_or(Fault::Badarg)?;
    Ok(Handle::find(cx, z)?.any_stream(|stream| {
        stream.input.append(input);
        Ok(())
    })?)
}

fn advance<'h>(
    cx: &mut Context<'h>,
    z: TermRef<'h>,
    limit: ChunkSize,
    room: ChunkSize,
    flush: i32,
    direction: Direction,
) -> Result<'h> {
    let advance = |stream: &mut Stream| stream.advance(limit.0, room.0, flush);
    let (progress, mut output) = Handle::find(cx, z)?.stream(direction, advance)?;
    output.shrink_to_fit();
    let output = Items((!output.is_empty()).then(|| Binary::from(output)));
    Ok(match progress {
        Progress::Finished => cx.make((atom!("finished"), output)),
        Progress::Continue => cx.make((atom!("continue"), output)),
        Progress::NeedsDictionary(sum) => cx.make((atom!("need_dictionary"), sum, output)),
    })
}

fn get_stash<'h>(cx: &mut Context<'h>, z: TermRef<'h>) -> Result<'h> {
    let stash = Handle::find(cx, z)?.any_stream(|stream| Ok(stream.stash.clone()));
    Ok(stash.ok().flatten().map_or(atom!("empty").into(), |stash| cx.make((atoms::OK, stash))))
}

fn set_stash<'h>(cx: &mut Context<'h>, z: TermRef<'h>, stash: Option<Term>) -> Result<'h, ()> {
    let set = |stream: &mut Stream| Ok(std::mem::replace(&mut stream.stash, stash));
    Ok(Handle::find(cx, z)?.any_stream(set).map(drop)?)
}
