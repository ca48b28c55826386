//! The primitives under OTP's `zstd`. That module calls them for one block of output at a time.

mod codec;

use std::sync::Arc;

use parking_lot::Mutex;
use trapline_builtins::{blocking, iodata};
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::{Atom, Binary, Pid, Term, TermRef, atom, atom_from_literal, atoms};
use zstd_sys::ZSTD_cParameter::*;
use zstd_sys::{ZSTD_EndDirective, ZSTD_FrameType_e, ZSTD_cParameter, ZSTD_dParameter};

use self::codec::Direction::{self, Compress, Decompress};
use self::codec::{Codec, Dictionary, Parameter, Step};
use super::support::resource;
use crate::vm::{Context, Entries, Fault, FromTerm, Result};

/// What a context counts for on a heap, so that a collection soon frees those that are dropped unclosed.
const WEIGHT: usize = 256 << 10;
/// The most input that is worked on without leaving the scheduler, at a level up to `FAST_LEVEL`.
const SMALL: usize = 64 << 10;
const FAST_LEVEL: i32 = 3;

const STRATEGIES: [&str; 10] = [
    "default", "fast", "dfast", "greedy", "lazy", "lazy2", "btlazy2", "btopt", "btultra",
    "btultra2",
];

bifs! { "zstd":
    "compress_close_nif" / 1 => plain close,
    "compress_reset_nif" / 1 => plain reset,
    "compress_stream_nif" / 3 => traps stream,
    "create_cdict_nif" / 2 => traps new_dictionary,
    "create_ddict_nif" / 1 => traps new_dictionary(.., None),
    "decompress_close_nif" / 1 => plain close,
    "decompress_reset_nif" / 1 => plain reset,
    "decompress_stream_nif" / 3 => traps stream,
    "getDictId_fromCDict_nif" / 1 => plain id_of_handle(.., Compress),
    "getDictId_fromDDict_nif" / 1 => plain id_of_handle(.., Decompress),
    "getDictId_fromDict_nif" / 1 => sliced id_of_dictionary,
    "getDictId_fromFrame_nif" / 1 => sliced id_of_frame,
    "get_compress_parameter_nif" / 2 => plain get(.., Compress),
    "get_decompress_parameter_nif" / 2 => plain get(.., Decompress),
    "get_frame_header_nif" / 1 => traps frame_header,
    "init_compress_nif" / 0 => plain open(.., Compress),
    "init_decompress_nif" / 0 => plain open(.., Decompress),
    "load_compress_dictionary_nif" / 2 => traps load_dictionary,
    "load_decompress_dictionary_nif" / 2 => traps load_dictionary,
    "on_load" / 0 => pure on_load,
    "ref_compress_dictionary_nif" / 2 => plain share_dictionary,
    "ref_decompress_dictionary_nif" / 2 => plain share_dictionary,
    "set_compress_parameter_nif" / 3 => plain set(.., Compress),
    "set_decompress_parameter_nif" / 3 => plain set(.., Decompress),
    "set_pledged_src_size_nif" / 2 => plain pledge,
}

/// What `zstd:context/1` gives a reference to. Only its controller ever locks the codec.
struct Handle {
    controller: Pid,
    /// `None` once it is closed, and while the blocking pool has it.
    codec: Mutex<Option<Codec>>,
}

/// There is no library to load.
fn on_load() {}

fn failure<'h>(cx: &mut Context<'h>, codec::Error(text): codec::Error) -> Fault<'h> {
    Fault::Error(cx.make((atom!("zstd_error"), text.as_bytes())))
}

fn invalid<'h>(cx: &mut Context<'h>, what: Atom, culprit: TermRef<'h>) -> Fault<'h> {
    Fault::Error(cx.make((atoms::BADARG, (what, culprit))))
}

fn open<'h>(cx: &mut Context<'h>, direction: Direction) -> Result<'h> {
    let codec = Mutex::new(Some(Codec::new(direction).ok_or(Fault::SYSTEM_LIMIT)?));
    Ok(resource::make(cx, Handle { controller: cx.process.pid(), codec }, WEIGHT))
}

fn find<'h>(cx: &Context<'h>, handle: TermRef<'h>) -> Result<'h, resource::Found<'h, Handle>> {
    let handle = resource::find::<Handle>(cx, handle).ok_or(Fault::Badarg)?;
    let is_own = handle.controller == cx.process.pid();
    is_own.then_some(handle).ok_or(atom!("not_on_controlling_process").into())
}

fn with_codec<'h, T>(
    cx: &mut Context<'h>,
    handle: TermRef<'h>,
    work: impl FnOnce(&mut Codec) -> std::result::Result<T, codec::Error>,
) -> Result<'h, T> {
    let outcome = work(find(cx, handle)?.codec.lock().as_mut().ok_or(Fault::Badarg)?);
    outcome.map_err(|error| failure(cx, error))
}

fn close<'h>(cx: &mut Context<'h>, handle: TermRef<'h>) -> Result<'h, ()> {
    find(cx, handle)?.codec.lock().take().map(drop).ok_or(Fault::Badarg)
}

fn reset<'h>(cx: &mut Context<'h>, handle: TermRef<'h>) -> Result<'h, ()> {
    find(cx, handle)?.codec.lock().as_mut().map(Codec::reset).ok_or(Fault::Badarg)
}

fn pledge<'h>(cx: &mut Context<'h>, handle: TermRef<'h>, size: usize) -> Result<'h, ()> {
    with_codec(cx, handle, |codec| codec.pledge(size as u64))
}

fn parameter(name: TermRef<'_>, direction: Direction) -> Option<Parameter> {
    let name = name.as_atom()?.as_str();
    if direction == Decompress {
        return (name == "windowLogMax")
            .then_some(Parameter::Decompress(ZSTD_dParameter::ZSTD_d_windowLogMax));
    }
    Some(Parameter::Compress(match name {
        "chainLog" => ZSTD_c_chainLog,
        "checksumFlag" => ZSTD_c_checksumFlag,
        "compressionLevel" => ZSTD_c_compressionLevel,
        "contentSizeFlag" => ZSTD_c_contentSizeFlag,
        "dictIDFlag" => ZSTD_c_dictIDFlag,
        "enableLongDistanceMatching" => ZSTD_c_enableLongDistanceMatching,
        "hashLog" => ZSTD_c_hashLog,
        "ldmBucketSizeLog" => ZSTD_c_ldmBucketSizeLog,
        "ldmHashLog" => ZSTD_c_ldmHashLog,
        "ldmHashRateLog" => ZSTD_c_ldmHashRateLog,
        "ldmMinMatch" => ZSTD_c_ldmMinMatch,
        "minMatch" => ZSTD_c_minMatch,
        "searchLog" => ZSTD_c_searchLog,
        "strategy" => ZSTD_c_strategy,
        "targetCBlockSize" => ZSTD_c_targetCBlockSize,
        "targetLength" => ZSTD_c_targetLength,
        "windowLog" => ZSTD_c_windowLog,
        _ => return None,
    }))
}

/// The names of a parameter's values, from 0 on, unless those are plain numbers.
fn value_names(parameter: Parameter) -> Option<&'static [&'static str]> {
    const FLAGS: [ZSTD_cParameter; 4] = [
        ZSTD_c_checksumFlag,
        ZSTD_c_contentSizeFlag,
        ZSTD_c_dictIDFlag,
        ZSTD_c_enableLongDistanceMatching,
    ];
    match parameter {
        Parameter::Compress(ZSTD_c_strategy) => Some(&STRATEGIES),
        Parameter::Compress(key) if FLAGS.contains(&key) => Some(&["false", "true"]),
        _ => None,
    }
}

fn set<'h>(
    cx: &mut Context<'h>,
    handle: TermRef<'h>,
    name: TermRef<'h>,
    value: TermRef<'h>,
    direction: Direction,
) -> Result<'h, ()> {
    find(cx, handle)?;
    let key = parameter(name, direction).ok_or_else(|| invalid(cx, atom!("invalid_key"), name))?;
    let number = match (value_names(key), value.as_atom()) {
        (Some(names), Some(value)) => {
            (0..).zip(names).find(|it| *it.1 == value.as_str()).map(|it| it.0)
        }
        (Some(_), None) => None,
        (None, _) => i32::from_term(value),
    };
    let number = number.ok_or_else(|| invalid(cx, atom!("invalid_value"), value))?;
    with_codec(cx, handle, |codec| codec.set(key, number))
}

fn get<'h>(
    cx: &mut Context<'h>,
    handle: TermRef<'h>,
    name: TermRef<'h>,
    direction: Direction,
) -> Result<'h> {
    let key = parameter(name, direction).ok_or_else(|| invalid(cx, atom!("invalid_key"), name))?;
    let number = with_codec(cx, handle, |codec| codec.get(key))?;
    let name = value_names(key).and_then(|names| names.get(number as usize));
    Ok(name.map_or(number.into(), |name| atom_from_literal(name).into()))
}

async fn load_dictionary<'h>(
    cx: &mut Context<'h>,
    handle: TermRef<'h>,
    data: TermRef<'h>,
) -> Result<'h, ()> {
    let bytes = iodata::to_binary(data).await?;
    with_codec(cx, handle, |codec| codec.load_dictionary(&bytes))
}

async fn new_dictionary<'h>(
    cx: &mut Context<'h>,
    bytes: Binary,
    level: Option<i32>,
) -> TermRef<'h> {
    let size = bytes.len();
    match blocking(move || Dictionary::new(&bytes, level)).await {
        Some(dictionary) => resource::make(cx, Arc::new(dictionary), size),
        None if level.is_some() => cx.make((atoms::ERROR, atom!("invalid_compress_dict"))),
        None => cx.make((atoms::ERROR, atom!("invalid_decompress_dict"))),
    }
}

fn share_dictionary<'h>(
    cx: &mut Context<'h>,
    handle: TermRef<'h>,
    dictionary: TermRef<'h>,
) -> Result<'h, ()> {
    let dictionary = resource::find::<Arc<Dictionary>>(cx, dictionary).ok_or(Fault::Badarg)?;
    with_codec(cx, handle, |codec| codec.share_dictionary(Arc::clone(&dictionary)))
}

fn id_of_handle<'h>(
    cx: &mut Context<'h>,
    dictionary: TermRef<'h>,
    direction: Direction,
) -> Option<u32> {
    let dictionary = resource::find::<Arc<Dictionary>>(cx, dictionary)?;
    (dictionary.direction() == direction).then(|| dictionary.id())
}

async fn id_of_dictionary(data: TermRef<'_>) -> Result<'_, u32> {
    Ok(codec::dictionary_id(&iodata::to_binary(data).await?))
}

async fn id_of_frame(data: TermRef<'_>) -> Result<'_, u32> {
    Ok(codec::frame_header(&iodata::to_binary(data).await?).map_or(0, |header| header.dictID))
}

async fn frame_header<'h>(cx: &mut Context<'h>, data: TermRef<'h>) -> Result<'h> {
    let header =
        codec::frame_header(&iodata::to_binary(data).await?).map_err(|it| failure(cx, it))?;
    let size = Some(header.frameContentSize).filter(|&size| size != u64::MAX);
    let is_skippable = header.frameType == ZSTD_FrameType_e::ZSTD_skippableFrame;
    let kind = if is_skippable { atom!("ZSTD_skippableFrame") } else { atom!("ZSTD_frame") };
    let fields: [(_, Term); 7] = [
        (atom!("blockSizeMax"), header.blockSizeMax.into()),
        (atom!("checksumFlag"), (header.checksumFlag != 0).into()),
        (atom!("dictID"), header.dictID.into()),
        (atom!("frameContentSize"), size.map_or(atoms::UNDEFINED.into(), Term::from)),
        (atom!("frameType"), kind.into()),
        (atom!("headerSize"), header.headerSize.into()),
        (atom!("windowSize"), header.windowSize.into()),
    ];
    Ok(cx.make((atoms::OK, Entries(fields))))
}

/// OTP 28 says whether to end the frame, and later releases give the library's own number.
async fn stream<'h>(
    cx: &mut Context<'h>,
    handle: TermRef<'h>,
    input: Binary,
    end: TermRef<'h>,
) -> Result<'h> {
    let end = match (end.as_int(), end.as_bool()) {
        (Some(0), _) | (_, Some(false)) => ZSTD_EndDirective::ZSTD_e_continue,
        (Some(1), _) => ZSTD_EndDirective::ZSTD_e_flush,
        (Some(2), _) | (_, Some(true)) => ZSTD_EndDirective::ZSTD_e_end,
        _ => return Err(Fault::Badarg),
    };
    let (handle, bytes) = (find(cx, handle)?, input.clone());
    let mut codec = handle.codec.lock().take().ok_or(Fault::Badarg)?;
    // At a high level, a single byte can complete a block that takes long.
    let is_slow =
        codec.get(Parameter::Compress(ZSTD_c_compressionLevel)).is_ok_and(|it| it > FAST_LEVEL);
    let work = move || (codec.step(&bytes, end), codec);
    let (step, codec) = if is_slow || input.len() > SMALL { blocking(work).await } else { work() };
    *handle.codec.lock() = Some(codec);
    let Step { taken, output, has_more } = step.map_err(|error| failure(cx, error))?;
    reductions::spend(taken.max(output.len()) / BYTES_PER_REDUCTION);
    let (rest, output) = (input.into_bytes().slice(taken..), Binary::from(output));
    Ok(match end {
        _ if !rest.is_empty() => cx.make((atom!("continue"), Binary::from(rest), output)),
        ZSTD_EndDirective::ZSTD_e_continue => cx.make((atom!("continue"), output)),
        _ if has_more => cx.make((atom!("flush"), output)),
        _ => cx.make((atom!("done"), output)),
    })
}
