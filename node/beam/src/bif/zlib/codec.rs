//! The binding to zlib, which is the library that OTP uses, so the compressed bytes are OTP's too.
//!
//! # Soundness
//!
//! A [`Codec`] owns one `z_stream`, which zlib has initialized for the codec's direction. zlib's state
//! points back at the stream, so that stays in its allocation, and is reached only through one raw
//! pointer. Each function goes to the half of zlib that the stream was initialized for. zlib reads the
//! pointers to input and output only in `deflate`, `inflate` and `deflateParams`, and
//! [`Codec::with_buffers`] sets both before each of those. zlib checks every number that it is given.
#![expect(unsafe_code)]

use std::ffi::{c_int, c_uint};
use std::mem::MaybeUninit;

use libz_sys as z;
use libz_sys::z_stream;
use trapline_term::{Atom, atom};

/// The largest window, and so the largest dictionary that a stream keeps.
const WINDOW: usize = 32 << 10;
const STREAM_SIZE: c_int = size_of::<z_stream>() as c_int;

// The crate leaves this out for the sake of old system libraries. The one that it builds has it.
unsafe extern "C" {
    fn inflateGetDictionary(stream: *mut z_stream, into: *mut u8, len: *mut c_uint) -> c_int;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Deflate,
    Inflate,
}

/// The codes of zlib that are no failure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Ok,
    StreamEnd,
    NeedsDictionary,
    /// There is no more to do without more input, or more room.
    Stalled,
}

/// The error is the reason that `zlib` raises.
pub(super) type Outcome<T = Status> = Result<T, Atom>;

pub(super) struct Codec {
    stream: *mut z_stream,
    direction: Direction,
}

// SAFETY: the codec is the only owner of its stream, and zlib keeps nothing for a thread.
unsafe impl Send for Codec {}

fn outcome(code: c_int) -> Outcome {
    match code {
        z::Z_OK => Ok(Status::Ok),
        z::Z_STREAM_END => Ok(Status::StreamEnd),
        z::Z_NEED_DICT => Ok(Status::NeedsDictionary),
        z::Z_BUF_ERROR => Ok(Status::Stalled),
        z::Z_DATA_ERROR => Err(atom!("data_error")),
        z::Z_MEM_ERROR => Err(atom!("mem_error")),
        _ => Err(atom!("stream_error")),
    }
}

impl Codec {
    pub(super) fn deflater(
        level: c_int,
        method: c_int,
        window_bits: c_int,
        memory_level: c_int,
        strategy: c_int,
    ) -> Outcome<Self> {
        // SAFETY: the stream is zeroed, which asks for zlib's own allocator.
        Self::new(Direction::Deflate, |stream| unsafe {
            let (bits, version) = (window_bits, z::zlibVersion());
            z::deflateInit2_(
                stream,
                level,
                method,
                bits,
                memory_level,
                strategy,
                version,
                STREAM_SIZE,
            )
        })
    }

    pub(super) fn inflater(window_bits: c_int) -> Outcome<Self> {
        // SAFETY: the stream is zeroed, which asks for zlib's own allocator.
        Self::new(Direction::Inflate, |stream| unsafe {
            z::inflateInit2_(stream, window_bits, z::zlibVersion(), STREAM_SIZE)
        })
    }

    fn new(direction: Direction, init: impl FnOnce(*mut z_stream) -> c_int) -> Outcome<Self> {
        let stream = Box::into_raw(Box::<z_stream>::new_zeroed()).cast();
        let codec = Self { stream, direction };
        outcome(init(stream)).map(|_| codec)
    }

    pub(super) fn direction(&self) -> Direction {
        self.direction
    }

    /// Takes what it can of `input`, and adds to `output` within its capacity. Returns how many bytes
    /// it took.
    pub(super) fn step(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        flush: c_int,
    ) -> (usize, Outcome) {
        let code = match self.direction {
            Direction::Deflate => z::deflate,
            Direction::Inflate => z::inflate,
        };
        // SAFETY: the function is that of the stream's direction, and the buffers are set.
        self.with_buffers(input, output, |stream| unsafe { code(stream, flush) })
    }

    /// Fails unless all that was deflated so far has been flushed.
    pub(super) fn set_parameters(&mut self, level: c_int, strategy: c_int) -> Outcome {
        assert!(self.direction == Direction::Deflate);
        // zlib refuses a call that has no room for output, even if it writes none.
        let mut output = Vec::with_capacity(1);
        // SAFETY: the stream deflates, and the buffers are set.
        let change = |stream| unsafe { z::deflateParams(stream, level, strategy) };
        let (_, outcome) = self.with_buffers(&[], &mut output, change);
        if output.is_empty() { outcome } else { Err(atom!("stream_error")) }
    }

    fn with_buffers(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        call: impl FnOnce(*mut z_stream) -> c_int,
    ) -> (usize, Outcome) {
        let (stream, room) = (self.stream, output.spare_capacity_mut());
        let [given, free] =
            [input.len(), room.len()].map(|len| len.try_into().unwrap_or(c_uint::MAX));
        // SAFETY: the stream is initialized. Both buffers outlive the call, in which zlib only reads
        // the one, and initializes as many bytes of the other as it takes off `avail_out`.
        unsafe {
            ((*stream).next_in, (*stream).avail_in) = (input.as_ptr().cast_mut(), given);
            ((*stream).next_out, (*stream).avail_out) = (room.as_mut_ptr().cast(), free);
            let code = call(stream);
            output.set_len(output.len() + (free - (*stream).avail_out) as usize);
            ((given - (*stream).avail_in) as usize, outcome(code))
        }
    }

    pub(super) fn reset(&mut self) -> Outcome {
        let reset = match self.direction {
            Direction::Deflate => z::deflateReset,
            Direction::Inflate => z::inflateReset,
        };
        // SAFETY: the function is that of the stream's direction.
        outcome(unsafe { reset(self.stream) })
    }

    pub(super) fn set_dictionary(&mut self, dictionary: &[u8]) -> Outcome {
        let set = match self.direction {
            Direction::Deflate => z::deflateSetDictionary,
            Direction::Inflate => z::inflateSetDictionary,
        };
        let len = dictionary.len().try_into().or(Err(atom!("stream_error")))?;
        // SAFETY: the function is that of the stream's direction. It copies from the `len` bytes, and
        // leaves the stream's own pointers as they were.
        outcome(unsafe { set(self.stream, dictionary.as_ptr(), len) })
    }

    /// The last window of what has been inflated.
    pub(super) fn dictionary(&mut self) -> Outcome<Vec<u8>> {
        assert!(self.direction == Direction::Inflate);
        let (mut bytes, mut len) = (vec![0; WINDOW], 0);
        // SAFETY: the stream inflates, and zlib writes at most one window.
        outcome(unsafe { inflateGetDictionary(self.stream, bytes.as_mut_ptr(), &raw mut len) })?;
        bytes.truncate(len as usize);
        Ok(bytes)
    }

    /// The dictionary's checksum, just after one has been set or asked for.
    pub(super) fn checksum(&self) -> u32 {
        // SAFETY: the stream is initialized.
        unsafe { (*self.stream).adler as u32 }
    }

    /// Frees zlib's state. That fails if a deflated stream has been begun and not finished.
    pub(super) fn end(mut self) -> Outcome {
        self.free_state()
    }

    fn free_state(&mut self) -> Outcome {
        let end = match self.direction {
            Direction::Deflate => z::deflateEnd,
            Direction::Inflate => z::inflateEnd,
        };
        // SAFETY: the function is that of the stream's direction. It refuses a stream without a state,
        // which is how it leaves one, and how a failed initialization does.
        outcome(unsafe { end(self.stream) })
    }
}

impl Drop for Codec {
    fn drop(&mut self) {
        let _ = self.free_state();
        // SAFETY: the pointer came from a box of this type, and zlib's pointer to it is gone.
        drop(unsafe { Box::from_raw(self.stream.cast::<MaybeUninit<z_stream>>()) });
    }
}
