//! The OS process's standard streams, as OTP's shell uses them. Every call here may block.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::termios::{self, InputModes, LocalModes, OutputModes, SpecialCodeIndex, Termios};

/// The terminal's settings as they were found, and as the line editor has them, while it has.
static MODES: Mutex<Option<[Termios; 2]>> = Mutex::new(None);
/// Held by whoever reads stdin, so that the shell takes no answer to the break menu.
static READER: Mutex<()> = Mutex::new(());

/// Passes each key on as it is typed, without an echo. With `passes_ctrl_c` that is a key too.
pub(crate) fn make_raw(passes_ctrl_c: bool) -> io::Result<()> {
    let mut modes = MODES.lock();
    let found = match modes.take() {
        Some([found, _]) => found,
        None => termios::tcgetattr(io::stdin())?,
    };
    let mut raw = found.clone();
    raw.input_modes -= InputModes::ICRNL | InputModes::ISTRIP | InputModes::IXON;
    raw.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::IEXTEN;
    raw.output_modes -= OutputModes::OPOST;
    raw.special_codes[SpecialCodeIndex::VMIN] = 1;
    raw.special_codes[SpecialCodeIndex::VTIME] = 0;
    if passes_ctrl_c {
        raw.special_codes[SpecialCodeIndex::VINTR] = libc::_POSIX_VDISABLE;
    }
    apply(&raw);
    *modes = Some([found, raw]);
    Ok(())
}

/// Leaves the terminal as it was found.
pub fn restore() {
    if let Some([found, _]) = MODES.lock().take() {
        apply(&found);
    }
}

pub(super) fn while_restored<T>(work: impl FnOnce() -> T) -> T {
    MODES.lock().iter().for_each(|[found, _]| apply(found));
    let result = work();
    MODES.lock().iter().for_each(|[_, raw]| apply(raw));
    result
}

/// A terminal that has hung up takes no settings, and needs none.
fn apply(modes: &Termios) {
    let _ = termios::tcsetattr(io::stdin(), termios::OptionalActions::Now, modes);
}

/// Asks what Ctrl-C was meant to do.
pub(super) fn break_menu() {
    let _reader = READER.lock();
    while_restored(|| {
        loop {
            let _ = write(io::stdout(), b"\nBREAK: (a)bort (c)ontinue\n");
            let mut answer = [0; 256];
            let _ = is_ready(io::stdin().as_fd(), libc::POLLIN, FOR_EVER);
            match rustix::io::read(io::stdin(), &mut answer).map(|count| &answer[..count]) {
                Ok([b'c', ..]) => return,
                Ok([] | [b'a' | b'A' | b'q', ..]) | Err(_) => abort(),
                Ok(_) => {}
            }
        }
    });
}

pub(super) fn abort() -> ! {
    restore();
    let _ = io::stdout().write_all(b"\n");
    std::process::exit(0)
}

const FOR_EVER: i32 = -1;

/// Waits until stdin has input, or has ended.
pub(crate) fn await_input() {
    while !is_ready(io::stdin().as_fd(), libc::POLLIN, FOR_EVER) {}
}

/// Up to `most` of the bytes that stdin has now, or `None` at its end.
pub(crate) fn read(most: usize) -> Option<Vec<u8>> {
    let (_reader, mut bytes) = (READER.lock(), vec![0; most]);
    let has_input = is_ready(io::stdin().as_fd(), libc::POLLIN, 0);
    match if has_input { rustix::io::read(io::stdin(), &mut bytes) } else { Err(Errno::AGAIN) } {
        Err(Errno::AGAIN | Errno::INTR) => bytes.clear(),
        Ok(0) | Err(_) => return None,
        Ok(count) => bytes.truncate(count),
    }
    Some(bytes)
}

/// Writes all of `bytes`, even if another program has made the stream non-blocking.
pub(crate) fn write(stream: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = is_ready(stream.as_fd(), libc::POLLOUT, FOR_EVER);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

#[expect(unsafe_code)]
fn is_ready(stream: BorrowedFd<'_>, events: i16, millis: i32) -> bool {
    let mut entry = libc::pollfd { fd: stream.as_raw_fd(), events, revents: 0 };
    // SAFETY: the one entry that `poll` is told of is valid for the call.
    unsafe { libc::poll(&raw mut entry, 1, millis) > 0 }
}
