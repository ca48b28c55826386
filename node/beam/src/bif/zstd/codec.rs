//! Safe handles on the contexts and dictionaries of the zstd library.
#![expect(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use zstd_sys::*;

/// The library's own words for a failure.
pub(super) struct Error(pub(super) &'static str);

type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Compress,
    Decompress,
}

#[derive(Clone, Copy)]
pub(super) enum Parameter {
    Compress(ZSTD_cParameter),
    Decompress(ZSTD_dParameter),
}

pub(super) enum Dictionary {
    Compress(NonNull<ZSTD_CDict>),
    Decompress(NonNull<ZSTD_DDict>),
}

pub(super) struct Codec {
    context: Context,
    /// The context may point to this.
    dictionary: Option<Arc<Dictionary>>,
}

#[derive(Clone, Copy)]
enum Context {
    Compress(NonNull<ZSTD_CCtx>),
    Decompress(NonNull<ZSTD_DCtx>),
}

/// What one step came to.
pub(super) struct Step {
    pub(super) taken: usize,
    pub(super) output: Vec<u8>,
    /// Whether the output is full, and the codec may have more.
    pub(super) has_more: bool,
}

// SAFETY: a context is tied to no thread, and only `&mut` methods use it.
unsafe impl Send for Codec {}
// SAFETY: a dictionary is tied to no thread.
unsafe impl Send for Dictionary {}
// SAFETY: the library only reads a dictionary once it has been made.
unsafe impl Sync for Dictionary {}

const WRONG_DIRECTION: Error = Error("Unsupported parameter");

fn check(code: usize) -> Result<usize> {
    // SAFETY: both take any number, and a name is a static C string.
    unsafe {
        match ZSTD_isError(code) {
            0 => Ok(code),
            _ => Err(Error(CStr::from_ptr(ZSTD_getErrorName(code)).to_str().unwrap_or_default())),
        }
    }
}

impl Dictionary {
    /// With a compression level it is for compressing. `None` if it is malformed.
    pub(super) fn new(bytes: &[u8], level: Option<i32>) -> Option<Self> {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the library copies the bytes.
        unsafe {
            match level {
                Some(level) => {
                    NonNull::new(ZSTD_createCDict(start, len, level)).map(Self::Compress)
                }
                None => NonNull::new(ZSTD_createDDict(start, len)).map(Self::Decompress),
            }
        }
    }

    pub(super) fn direction(&self) -> Direction {
        if matches!(self, Self::Compress(_)) { Direction::Compress } else { Direction::Decompress }
    }

    pub(super) fn id(&self) -> u32 {
        // SAFETY: it lives until this is dropped.
        unsafe {
            match *self {
                Self::Compress(it) => ZSTD_getDictID_fromCDict(it.as_ptr()),
                Self::Decompress(it) => ZSTD_getDictID_fromDDict(it.as_ptr()),
            }
        }
    }
}

impl Drop for Dictionary {
    fn drop(&mut self) {
        // SAFETY: every context that points to it has held it, and so is gone.
        unsafe {
            match *self {
                Self::Compress(it) => ZSTD_freeCDict(it.as_ptr()),
                Self::Decompress(it) => ZSTD_freeDDict(it.as_ptr()),
            };
        }
    }
}

impl Codec {
    pub(super) fn new(direction: Direction) -> Option<Self> {
        // SAFETY: these take nothing.
        let context = unsafe {
            match direction {
                Direction::Compress => Context::Compress(NonNull::new(ZSTD_createCCtx())?),
                Direction::Decompress => Context::Decompress(NonNull::new(ZSTD_createDCtx())?),
            }
        };
        Some(Self { context, dictionary: None })
    }

    pub(super) fn set(&mut self, parameter: Parameter, value: i32) -> Result {
        // SAFETY: the context is live, and this has the only use of it.
        let code = unsafe {
            match (self.context, parameter) {
                (Context::Compress(it), Parameter::Compress(key)) => {
                    ZSTD_CCtx_setParameter(it.as_ptr(), key, value)
                }
                (Context::Decompress(it), Parameter::Decompress(key)) => {
                    ZSTD_DCtx_setParameter(it.as_ptr(), key, value)
                }
                _ => return Err(WRONG_DIRECTION),
            }
        };
        check(code).map(drop)
    }

    pub(super) fn get(&mut self, parameter: Parameter) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the context is live, and the library writes one `int`.
        let code = unsafe {
            match (self.context, parameter) {
                (Context::Compress(it), Parameter::Compress(key)) => {
                    ZSTD_CCtx_getParameter(it.as_ptr(), key, &raw mut value)
                }
                (Context::Decompress(it), Parameter::Decompress(key)) => {
                    ZSTD_DCtx_getParameter(it.as_ptr(), key, &raw mut value)
                }
                _ => return Err(WRONG_DIRECTION),
            }
        };
        check(code).map(|_| value)
    }

    /// Promises how many bytes the next frame will have.
    pub(super) fn pledge(&mut self, size: u64) -> Result {
        let Context::Compress(context) = self.context else { return Err(WRONG_DIRECTION) };
        // SAFETY: the context is live.
        check(unsafe { ZSTD_CCtx_setPledgedSrcSize(context.as_ptr(), size) }).map(drop)
    }

    pub(super) fn load_dictionary(&mut self, bytes: &[u8]) -> Result {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the context is live, and the library copies the bytes.
        let code = unsafe {
            match self.context {
                Context::Compress(it) => ZSTD_CCtx_loadDictionary(it.as_ptr(), start, len),
                Context::Decompress(it) => ZSTD_DCtx_loadDictionary(it.as_ptr(), start, len),
            }
        };
        check(code).map(drop)
    }

    pub(super) fn share_dictionary(&mut self, dictionary: Arc<Dictionary>) -> Result {
        // SAFETY: the context is live, and holds the dictionary from the moment that it points to it.
        check(unsafe {
            match (self.context, &*dictionary) {
                (Context::Compress(it), Dictionary::Compress(new)) => {
                    ZSTD_CCtx_refCDict(it.as_ptr(), new.as_ptr())
                }
                (Context::Decompress(it), Dictionary::Decompress(new)) => {
                    ZSTD_DCtx_refDDict(it.as_ptr(), new.as_ptr())
                }
                _ => return Err(WRONG_DIRECTION),
            }
        })?;
        self.dictionary = Some(dictionary);
        Ok(())
    }

    /// Gives up the frame that is under way, and keeps the parameters.
    pub(super) fn reset(&mut self) {
        let session = ZSTD_ResetDirective::ZSTD_reset_session_only;
        // SAFETY: the context is live.
        unsafe {
            match self.context {
                Context::Compress(it) => ZSTD_CCtx_reset(it.as_ptr(), session),
                Context::Decompress(it) => ZSTD_DCtx_reset(it.as_ptr(), session),
            };
        }
    }

    /// Works until it has taken all of `input`, or has made one block's worth of output.
    pub(super) fn step(&mut self, input: &[u8], end: ZSTD_EndDirective) -> Result<Step> {
        // SAFETY: these take nothing.
        let room = unsafe {
            if matches!(self.context, Context::Compress(_)) {
                ZSTD_CStreamOutSize()
            } else {
                ZSTD_DStreamOutSize()
            }
        };
        let mut output = Vec::<u8>::with_capacity(room);
        let mut from = ZSTD_inBuffer { src: input.as_ptr().cast(), size: input.len(), pos: 0 };
        let mut to = ZSTD_outBuffer { dst: output.as_mut_ptr().cast(), size: room, pos: 0 };
        let left = loop {
            // SAFETY: the context is live, and each buffer has the size that it says.
            let code = unsafe {
                match self.context {
                    Context::Compress(it) => {
                        ZSTD_compressStream2(it.as_ptr(), &raw mut to, &raw mut from, end)
                    }
                    Context::Decompress(it) => {
                        ZSTD_decompressStream(it.as_ptr(), &raw mut to, &raw mut from)
                    }
                }
            };
            let left = check(code).inspect_err(|_| self.reset())?;
            if from.pos == from.size || to.pos == room {
                break left;
            }
        };
        // SAFETY: the library has written that many bytes.
        unsafe { output.set_len(to.pos) };
        output.shrink_to_fit();
        Ok(Step { taken: from.pos, output, has_more: to.pos == room && left > 0 })
    }
}

impl Drop for Codec {
    fn drop(&mut self) {
        // SAFETY: the context is live, and nothing uses it after this.
        unsafe {
            match self.context {
                Context::Compress(it) => ZSTD_freeCCtx(it.as_ptr()),
                Context::Decompress(it) => ZSTD_freeDCtx(it.as_ptr()),
            };
        }
    }
}

/// 0 unless the bytes are a dictionary with an id.
pub(super) fn dictionary_id(bytes: &[u8]) -> u32 {
    // SAFETY: the library reads no more than the length.
    unsafe { ZSTD_getDictID_fromDict(bytes.as_ptr().cast(), bytes.len()) }
}

pub(super) fn frame_header(bytes: &[u8]) -> Result<ZSTD_FrameHeader> {
    let mut header = MaybeUninit::zeroed();
    // SAFETY: the library reads no more than the length, and all zeroes are a valid header too.
    unsafe {
        match check(ZSTD_getFrameHeader(header.as_mut_ptr(), bytes.as_ptr().cast(), bytes.len()))? {
            0 => Ok(header.assume_init()),
            _ => Err(Error("Src size is incorrect")),
        }
    }
}
