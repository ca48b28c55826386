//! Safe handles on PCRE2.
//!
//! Each handle owns one object of the library's, is made only from a pointer that isn't null, and
//! frees it once. A compiled pattern is never changed, so threads may share it.
//!
//! Patterns are compiled with automatic callouts, so the library calls the [`StepCounter`] before every
//! item that it tries. Its own match limit can't do that job: the count starts again at each
//! position in the subject, and can't be cut short by another thread. Callouts make the code several
//! times larger, so a pattern that is too large with them is compiled without, and has only that limit.
//!
//! In UTF mode the library is told not to check the subject, as it would do so for every match. A
//! [`Matcher`] has checked it once, and every position is on a character's boundary unless the pattern
//! has `\C`, which matches one byte. From inside a character the library still keeps within a valid
//! subject: forwards it takes a continuation byte for a whole character, and backwards it stops at the
//! leading byte. But a group can then end inside a character, or before it starts, and the library
//! trusts a group's bounds when it reads the group again. So `\C` is refused beside a back reference.
#![expect(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::slice;

use pcre2_sys::*;

use super::error::{CompileError, SearchError};
use super::step_counter::StepCounter;

/// The leading fields of `pcre2_callout_block`, which only ever grows at its end.
#[repr(C)]
struct Callout {
    _numbers: [u32; 4],
    _pointers: [*const c_void; 3],
    _subject_length: usize,
    _start_match: usize,
    current_position: usize,
}

/// How deeply a pattern's groups may nest. The library's workspace runs out before that.
const DEEPEST: u32 = 2000;
/// How much of a thread's 2 MiB of stack compiling them may take.
const STACK_BYTES: usize = 1 << 20;

// The library has this, but `pcre2-sys` doesn't declare it.
unsafe extern "C" {
    fn pcre2_set_callout_8(
        context: *mut pcre2_match_context_8,
        callout: unsafe extern "C" fn(*const Callout, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

/// An object of the library's, and the function that frees it.
#[derive(Debug)]
struct Owned<T>(NonNull<T>, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    /// # Safety
    /// `object` is null, or is the caller's to give to `free`.
    unsafe fn new(object: *mut T, free: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        NonNull::new(object).map(|object| Self(object, free))
    }

    fn get(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the caller of `new` vouched for this call, which is made only here.
        unsafe { (self.1)(self.get()) }
    }
}

/// How to compile a pattern, in the library's constants. Zero leaves a convention at its default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Syntax {
    pub(super) options: u32,
    pub(super) newline: u32,
    pub(super) backslash_r: u32,
}

/// A compiled pattern.
#[derive(Debug)]
pub(super) struct Pattern(Owned<pcre2_code_8>);

// SAFETY: the library only reads a compiled pattern, and any thread may free one.
unsafe impl Send for Pattern {}
// SAFETY: as above.
unsafe impl Sync for Pattern {}

impl Pattern {
    pub(super) fn compile(pattern: &[u8], syntax: Syntax) -> Result<Self, CompileError> {
        let counted = Syntax { options: syntax.options | PCRE2_AUTO_CALLOUT, ..syntax };
        // Any error but the size comes again, at the same place.
        Self::compile_as(pattern, counted).or_else(|_| Self::compile_as(pattern, syntax))
    }

    fn compile_as(pattern: &[u8], syntax: Syntax) -> Result<Self, CompileError> {
        let (mut error, mut offset) = (0, 0);
        // SAFETY: the context lives through these calls, which ignore a convention of zero. The
        // pattern is given with its length, and no option turns the library's checks off. The guard
        // reads nothing through its pointer.
        let code = unsafe {
            let context = pcre2_compile_context_create_8(ptr::null_mut());
            let context = Owned::new(context, pcre2_compile_context_free_8)
                .ok_or_else(|| CompileError::new(message(PCRE2_ERROR_NOMEMORY), 0))?;
            pcre2_set_newline_8(context.get(), syntax.newline);
            pcre2_set_bsr_8(context.get(), syntax.backslash_r);
            pcre2_set_parens_nest_limit_8(context.get(), DEEPEST);
            let stack = ptr::from_ref(&syntax).cast_mut().cast();
            pcre2_set_compile_recursion_guard_8(context.get(), Some(is_too_deep), stack);
            let (text, len, options) = (address_of(pattern), pattern.len(), syntax.options);
            let code = pcre2_compile_8(text, len, options, &mut error, &mut offset, context.get());
            Owned::new(code, pcre2_code_free_8)
        };
        let code = Self(code.ok_or_else(|| CompileError::new(message(error), offset))?);
        // Conditions on a group, and `(*scan_substring:`, count as back references too.
        if code.splits_characters() && code.number(PCRE2_INFO_BACKREFMAX) != 0 {
            let cause = r"\C is not allowed in a Unicode pattern that refers back to a group";
            return Err(CompileError::new(cause.into(), 0));
        }
        Ok(code)
    }

    /// Whether a search calls the [`StepCounter`].
    pub(super) fn counts_steps(&self) -> bool {
        self.number(PCRE2_INFO_ARGOPTIONS) & PCRE2_AUTO_CALLOUT != 0
    }

    pub(super) fn is_utf(&self) -> bool {
        self.number(PCRE2_INFO_ALLOPTIONS) & PCRE2_UTF != 0
    }

    /// Whether a match can end inside a character.
    fn splits_characters(&self) -> bool {
        self.is_utf() && self.number(PCRE2_INFO_HASBACKSLASHC) != 0
    }

    /// The conventions that hold, which the pattern itself may have chosen.
    pub(super) fn conventions(&self) -> Syntax {
        let [newline, backslash_r] =
            [PCRE2_INFO_NEWLINE, PCRE2_INFO_BSR].map(|what| self.number(what));
        Syntax { options: 0, newline, backslash_r }
    }

    pub(super) fn group_count(&self) -> u32 {
        self.number(PCRE2_INFO_CAPTURECOUNT)
    }

    /// Whether a carriage return and a line feed make one newline.
    pub(super) fn joins_crlf(&self) -> bool {
        [PCRE2_NEWLINE_CRLF, PCRE2_NEWLINE_ANY, PCRE2_NEWLINE_ANYCRLF]
            .contains(&self.number(PCRE2_INFO_NEWLINE))
    }

    /// Each named group's name and number, sorted by name.
    pub(super) fn names(&self) -> Vec<(Box<[u8]>, usize)> {
        let [count, width] =
            [PCRE2_INFO_NAMECOUNT, PCRE2_INFO_NAMEENTRYSIZE].map(|what| self.number(what) as usize);
        if count == 0 {
            return Vec::new();
        }
        // SAFETY: this request gives a pointer to that many entries, inside the compiled pattern.
        let table =
            unsafe { slice::from_raw_parts(self.info(PCRE2_INFO_NAMETABLE), count * width) };
        let entries = table.chunks(width).filter_map(|entry| {
            let (number, name) = entry.split_first_chunk()?;
            let name = CStr::from_bytes_until_nul(name).ok()?;
            Some((name.to_bytes().into(), u16::from_be_bytes(*number).into()))
        });
        entries.collect()
    }

    fn number(&self, what: u32) -> u32 {
        // SAFETY: every request that this file makes through here gives a `uint32_t`.
        unsafe { self.info(what) }
    }

    /// # Safety
    /// The request must give a `T`, which may be all zeros.
    unsafe fn info<T>(&self, what: u32) -> T {
        let mut answer = MaybeUninit::<T>::zeroed();
        // SAFETY: the pattern is alive, and the caller vouches for the type.
        unsafe {
            pcre2_pattern_info_8(self.0.get(), what, answer.as_mut_ptr().cast());
            answer.assume_init()
        }
    }
}

/// The library's own bounds on one match.
#[derive(Clone, Copy, Debug)]
pub(super) struct MatchLimits {
    pub(super) calls: u32,
    pub(super) depth: u32,
    pub(super) memory: usize,
}

/// A pattern, a subject, and room for their matches.
pub(super) struct Matcher<'a> {
    code: &'a Pattern,
    subject: &'a [u8],
    /// The subject, if the pattern is in UTF mode.
    text: Option<&'a str>,
    data: Owned<pcre2_match_data_8>,
    context: Owned<pcre2_match_context_8>,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(
        code: &'a Pattern,
        subject: &'a [u8],
        limits: MatchLimits,
    ) -> Result<Self, SearchError> {
        let text = code.is_utf().then(|| str::from_utf8(subject)).transpose();
        let text = text.map_err(|_| SearchError::NotUtf8)?;
        // SAFETY: the pattern is alive, and each new object is paired with its own destructor.
        let (data, context) = unsafe {
            let data = pcre2_match_data_create_from_pattern_8(code.0.get(), ptr::null_mut());
            let context = pcre2_match_context_create_8(ptr::null_mut());
            Owned::new(data, pcre2_match_data_free_8)
                .zip(Owned::new(context, pcre2_match_context_free_8))
                .ok_or(SearchError::MemoryLimit)?
        };
        let kibibytes = u32::try_from(limits.memory >> 10).unwrap_or(u32::MAX);
        // SAFETY: the context is alive, and these take any number.
        unsafe {
            pcre2_set_match_limit_8(context.get(), limits.calls);
            pcre2_set_depth_limit_8(context.get(), limits.depth);
            pcre2_set_heap_limit_8(context.get(), kibibytes);
        }
        Ok(Self { code, subject, text, data, context })
    }

    /// Whether a character, or the end of the subject, is at this offset.
    pub(super) fn is_boundary(&self, offset: usize) -> bool {
        self.text.map_or(offset <= self.subject.len(), |text| text.is_char_boundary(offset))
    }

    /// The start and end of each group in the first match from `offset`, up to the last group that
    /// took part. Both are `usize::MAX` for one that didn't.
    pub(super) fn find(
        &mut self,
        offset: usize,
        options: u32,
        counter: &mut StepCounter<'_>,
    ) -> Result<Option<&[[usize; 2]]>, SearchError> {
        let is_valid = self.is_boundary(offset)
            || offset < self.subject.len() && self.code.splits_characters();
        if !is_valid {
            return Err(SearchError::BadOffset);
        }
        let (data, context) = (self.data.get(), self.context.get());
        let (subject, len) = (address_of(self.subject), self.subject.len());
        // SAFETY: all the objects are alive, the counter is set anew for each call and outlives it,
        // and the module's header says why the subject needs no check.
        let outcome = unsafe {
            pcre2_set_callout_8(context, count_step, ptr::from_mut(counter).cast());
            let options = options | PCRE2_NO_UTF_CHECK;
            pcre2_match_8(self.code.0.get(), subject, len, offset, options, data, context)
        };
        match outcome {
            // SAFETY: a positive outcome is the number of pairs that have been set in the data,
            // which stays borrowed.
            groups @ 1.. => Ok(Some(unsafe {
                slice::from_raw_parts(pcre2_get_ovector_pointer_8(data).cast(), groups as usize)
            })),
            PCRE2_ERROR_NOMATCH => Ok(None),
            PCRE2_ERROR_CALLOUT => Err(SearchError::WorkLimit),
            PCRE2_ERROR_MATCHLIMIT => Err(SearchError::MatchLimit),
            PCRE2_ERROR_DEPTHLIMIT => Err(SearchError::DepthLimit),
            PCRE2_ERROR_HEAPLIMIT | PCRE2_ERROR_NOMEMORY => Err(SearchError::MemoryLimit),
            other => Err(SearchError::Pattern(message(other))),
        }
    }
}

/// # Safety
/// `callout` is the library's block, and `counter` is a `StepCounter` that nothing else is using.
unsafe extern "C" fn count_step(callout: *const Callout, counter: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    let (callout, counter) = unsafe { (&*callout, &mut *counter.cast::<StepCounter<'_>>()) };
    if counter.step(callout.current_position).is_continue() { 0 } else { PCRE2_ERROR_CALLOUT }
}

/// Called for each group that is compiled. `start` is an address on the stack from before the first.
extern "C" fn is_too_deep(depth: u32, start: *mut c_void) -> c_int {
    (ptr::from_ref(&depth).addr().abs_diff(start.addr()) > STACK_BYTES).into()
}

/// An empty slice may have the address 1. The library subtracts a newline's length from the end of
/// the text, which would wrap around and let it read there.
fn address_of(text: &[u8]) -> *const u8 {
    static ZEROS: [u8; 16] = [0; 16];
    if text.is_empty() { ZEROS[8..].as_ptr() } else { text.as_ptr() }
}

/// The library's version and its date.
pub(crate) fn version() -> Vec<u8> {
    let mut buffer = [0_u8; 64];
    // SAFETY: this request writes a string, for which the library's manual asks for 24 bytes.
    unsafe { pcre2_config_8(PCRE2_CONFIG_VERSION, buffer.as_mut_ptr().cast()) };
    buffer.into_iter().take_while(|&byte| byte != 0).collect()
}

fn message(error: c_int) -> String {
    let mut buffer = [0; 256];
    // SAFETY: the library is told how long the buffer is.
    let len = unsafe { pcre2_get_error_message_8(error, buffer.as_mut_ptr(), buffer.len()) };
    String::from_utf8_lossy(&buffer[..len.try_into().unwrap_or(0)]).into_owned()
}
