//! `os:cmd`. Its caller waits for the output and for the shell's exit as for a socket, on no thread.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use trapline_builtins::blocking;
use trapline_builtins::unicode::{Encoding, characters_to_binary};
use trapline_runtime::internal::beam::as_trap;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use trapline_term::{Binary, Term, TermRef, atom, atoms};

use super::env::environment;
use super::text_of;
use crate::bif::support::bulk;
use crate::bif::support::posix::posix;
use crate::vm::{Context, Exception, Fault, FromTerm, Result};

bifs! { "os":
    "cmd" / 1 => traps command,
    "cmd" / 2 => traps command_with,
}

/// A shell reports a command that a signal has ended as this plus the signal's number.
const SIGNALLED: i32 = 128;

/// What a pipe holds.
const BYTES_PER_READ: usize = 64 << 10;

/// Starting a shell takes a thread for a moment, so a burst of commands takes turns at that.
static STARTING: Semaphore = Semaphore::const_new(4);

/// A shell that runs a command. If this is dropped the command goes on, as in OTP, with its output
/// closed.
struct Shell {
    /// Both stdout and stderr.
    output: pipe::Receiver,
    /// The task that reaps the shell.
    exit: JoinHandle<io::Result<ExitStatus>>,
}

async fn command<'h>(cx: &mut Context<'h>, line: TermRef<'h>) -> Result<'h, Term> {
    Ok(run(cx, line, usize::MAX).await?.0)
}

async fn command_with<'h>(
    cx: &mut Context<'h>,
    line: TermRef<'h>,
    options: TermRef<'h>,
) -> Result<'h, Term> {
    let bad_option = || Fault::Cause(atom!("badopt"));
    let options = options.as_map().ok_or_else(bad_option)?;
    let limit = match options.get(atom!("max_size")).filter(|&size| size != atom!("infinity")) {
        Some(size) => usize::from_term(size).ok_or_else(bad_option)?,
        None => usize::MAX,
    };
    let raises = options.get(atom!("exception_on_failure")) == Some(atoms::TRUE.into());
    match run(cx, line, limit).await? {
        (output, status @ 1..) if raises => {
            Err(Exception::error(cx.make((atom!("command_failed"), output, status))).into())
        }
        (output, _) => Ok(output),
    }
}

/// What a command writes, up to `limit` bytes, and its exit status.
async fn run<'h>(cx: &mut Context<'h>, line: TermRef<'h>, limit: usize) -> Result<'h, (Term, i32)> {
    let script = script(line).await.ok_or(Fault::Badarg)?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-s", "unix:cmd"]).env_clear().envs(&*environment(cx).0.read());
    let ended = async {
        let permit = STARTING.acquire().await;
        let shell = blocking(|| Shell::start(shell, script)).await?;
        drop(permit);
        shell.finish(limit).await
    };
    let (bytes, status) = as_trap(&"os_cmd", ended).await.map_err(|error| posix(&error))?;
    // Each byte becomes a cell of two words.
    Ok((bulk::run(bytes.len().saturating_mul(16), move || text_of(&bytes)).await, status))
}

/// The shell reads its command from stdin, since the system limits the size of an argument. A NUL may
/// only trail the command.
async fn script(line: TermRef<'_>) -> Option<Vec<u8>> {
    let line = match line.as_atom() {
        Some(line) => Binary::from_static(line.as_str().as_bytes()),
        None => {
            line.as_list()?;
            characters_to_binary(line, Encoding::Utf8, Encoding::Utf8).await.ok()?
        }
    };
    let (line, nuls) = line.split_at(memchr::memchr(0, &line).unwrap_or(line.len()));
    nuls.iter().all(|&byte| byte == 0).then(|| [b"(", line, b"\n) </dev/null\n"].concat())
}

impl Shell {
    /// This blocks until the shell's program has been loaded.
    fn start(mut shell: Command, script: Vec<u8>) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut child =
            shell.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let exit = tokio::spawn(async move {
            if let Some(mut stdin) = child.stdin.take() {
                // A shell that finds a syntax error reads no further, and its status tells of that.
                let _ = stdin.write_all(&script).await;
            }
            child.wait().await
        });
        Ok(Self { output, exit })
    }

    /// Ends with the shell, though a background job may keep the pipe open. As in OTP, a command that
    /// reaches the limit is not waited for, and counts as a success.
    async fn finish(mut self, limit: usize) -> io::Result<(Vec<u8>, i32)> {
        let mut bytes = Vec::new();
        let status = loop {
            if bytes.len() >= limit {
                break ExitStatus::default();
            }
            Checkpoint::new().await;
            bytes.try_reserve(BYTES_PER_READ)?;
            tokio::select! {
                biased;
                status = &mut self.exit => {
                    // tokio may not have heard yet that the last of the output is there.
                    let left = rustix::io::ioctl_fionread(&self.output)?;
                    File::from(self.output.into_nonblocking_fd()?).take(left).read_to_end(&mut bytes)?;
                    break status??;
                }
                count = self.output.read_buf(&mut bytes) => match count? {
                    0 => break self.exit.await??,
                    count => reductions::spend(count / BYTES_PER_REDUCTION),
                }
            }
        };
        let code = status.signal().map(|signal| SIGNALLED + signal).or(status.code());
        let code = code.filter(|_| bytes.len() < limit).unwrap_or(0);
        bytes.truncate(limit);
        Ok((bytes, code))
    }
}
