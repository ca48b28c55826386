//! Starting a program, with pipes to it.
//!
//! This calls `posix_spawn` itself. The standard library can give a child a session of its own, or
//! descriptors 3 and 4, only by way of `fork`, which copies the page tables of the whole node.
#![expect(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_short};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::{io, ptr, thread};

use rustix::fs::{Mode, OFlags, fcntl_getfl, open};
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::io::Interest;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;

use super::descriptor::Descriptor;
use super::pipe::Ends;

/// The status of a program that a signal has ended is this plus the signal's number.
const SIGNALLED: i32 = 128;
/// No descriptor from here on is one that a child is given.
const FIRST_FREE: c_int = 5;

#[derive(Default)]
pub(super) struct Program {
    pub(super) path: CString,
    pub(super) args: Vec<CString>,
    /// Each is `NAME=value`.
    pub(super) variables: Vec<CString>,
    pub(super) folder: Option<CString>,
    pub(super) is_read: bool,
    pub(super) is_written: bool,
    /// Whether the pipes are its descriptors 3 and 4, rather than 0 and 1.
    pub(super) keeps_stdio: bool,
    pub(super) merges_stderr: bool,
}

pub(super) struct Child {
    /// `None` if it could not be started.
    pub(super) pid: Option<i32>,
    /// The task that reaps it, which goes on if this is dropped.
    pub(super) status: JoinHandle<Option<i32>>,
}

impl Program {
    /// This blocks until the program has been loaded.
    pub(super) fn start(&self) -> io::Result<Ends> {
        let (stdin, stdout) = if self.keeps_stdio { (3, 4) } else { (0, 1) };
        let (mut ends, mut given) = (Ends::default(), Vec::<(OwnedFd, _)>::new());
        if self.is_written {
            let (reader, writer) = io::pipe()?;
            given.push((reader.into(), stdin));
            ends.output = Some(Descriptor::own(writer, Interest::WRITABLE)?);
        }
        if self.is_read {
            let (reader, writer) = io::pipe()?;
            for number in [stdout].into_iter().chain(self.merges_stderr.then_some(2)) {
                given.push((writer.try_clone()?.into(), number));
            }
            ends.input = Some(Descriptor::own(reader, Interest::READABLE)?);
        }
        let exits = signal(SignalKind::child())?;
        ends.child = Some(match self.spawn_apart(&given)? {
            Ok(pid) => Child { pid: Some(pid), status: tokio::spawn(reap(pid, exits)) },
            Err(error @ (Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::NFILE)) => {
                return Err(error.into());
            }
            // As in OTP, a missing folder or a file that is no program is the child's own failure.
            Err(error) => {
                tracing::warn!(program = ?self.path, folder = ?self.folder, %error, "cannot run a port's program");
                Child { pid: None, status: tokio::spawn(async move { Some(error.raw_os_error()) }) }
            }
        });
        Ok(ends)
    }

    /// A child has a copy of its parent thread's descriptors until it has loaded its program, and would
    /// keep a socket bound that the node has closed meanwhile. So its parent is a thread that has only
    /// the standard three, and opens the pipes anew.
    fn spawn_apart(&self, given: &[(OwnedFd, c_int)]) -> io::Result<Result<i32, Errno>> {
        let describe = |(pipe, number): &(OwnedFd, c_int)| {
            let path = format!("/proc/self/fd/{}", pipe.as_raw_fd());
            io::Result::Ok((path, fcntl_getfl(pipe)? & OFlags::RWMODE | OFlags::CLOEXEC, *number))
        };
        let pipes = given.iter().map(describe).collect::<io::Result<Vec<_>>>()?;
        let parent = || {
            let mut signals = MaybeUninit::uninit();
            // SAFETY: the set is filled before it is read. Only this thread loses its descriptors, and
            // from here to its end it uses none but those that it opens. Nor can a signal's handler
            // run on it. A kernel before 5.9 refuses the call, and leaves all as it was.
            unsafe {
                libc::sigfillset(signals.as_mut_ptr());
                libc::pthread_sigmask(libc::SIG_SETMASK, signals.as_ptr(), ptr::null_mut());
                libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE);
            }
            let reopen = |(path, flags, number): &(String, OFlags, c_int)| {
                Ok((fcntl_dupfd_cloexec(open(path, *flags, Mode::empty())?, FIRST_FREE)?, *number))
            };
            Ok(self.spawn(&pipes.iter().map(reopen).collect::<io::Result<Vec<_>>>()?))
        };
        thread::scope(|scope| {
            let parent = thread::Builder::new().spawn_scoped(scope, parent)?;
            parent.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// The child gets each descriptor under the number beside it. It has its own session, so that the
    /// terminal's signals don't reach it, and it ignores and blocks no signal.
    fn spawn(&self, given: &[(OwnedFd, c_int)]) -> Result<i32, Errno> {
        const FLAGS: c_short = libc::POSIX_SPAWN_SETSID as c_short
            | (libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK) as c_short;

        let pointers = |all: &[CString]| -> Vec<*mut c_char> {
            all.iter().map(|text| text.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
        };
        let check = |code| if code == 0 { Ok(()) } else { Err(Errno::from_raw_os_error(code)) };
        let (args, variables, mut pid) = (pointers(&self.args), pointers(&self.variables), 0);
        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
        let mut signals = MaybeUninit::uninit();
        // SAFETY: each of the three objects is initialised before any other call takes it, and the two
        // that can hold memory are destroyed once. The strings and both arrays end as C requires, and
        // they and the descriptors outlive the call, which changes none of them.
        unsafe {
            check(libc::posix_spawn_file_actions_init(actions))?;
            let spawned = check(libc::posix_spawnattr_init(attributes)).and_then(|()| {
                let mut spawn = || {
                    for (from, to) in given {
                        check(libc::posix_spawn_file_actions_adddup2(
                            actions,
                            from.as_raw_fd(),
                            *to,
                        ))?;
                    }
                    if let Some(folder) = &self.folder {
                        check(libc::posix_spawn_file_actions_addchdir_np(
                            actions,
                            folder.as_ptr(),
                        ))?;
                    }
                    libc::sigfillset(signals.as_mut_ptr());
                    check(libc::posix_spawnattr_setsigdefault(attributes, signals.as_ptr()))?;
                    libc::sigemptyset(signals.as_mut_ptr());
                    check(libc::posix_spawnattr_setsigmask(attributes, signals.as_ptr()))?;
                    check(libc::posix_spawnattr_setflags(attributes, FLAGS))?;
                    let (path, args, variables) =
                        (self.path.as_ptr(), args.as_ptr(), variables.as_ptr());
                    check(libc::posix_spawn(
                        &raw mut pid,
                        path,
                        actions,
                        attributes,
                        args,
                        variables,
                    ))
                };
                let spawned = spawn();
                libc::posix_spawnattr_destroy(attributes);
                spawned
            });
            libc::posix_spawn_file_actions_destroy(actions);
            spawned.map(|()| pid)
        }
    }
}

/// `None` if something else has taken the status, as the kernel does while `SIGCHLD` is ignored.
async fn reap(pid: i32, mut exits: Signal) -> Option<i32> {
    loop {
        if let Some((_, status)) = waitpid(Some(Pid::from_raw(pid)?), WaitOptions::NOHANG).ok()? {
            return status.exit_status().or(status.terminating_signal().map(|it| SIGNALLED + it));
        }
        exits.recv().await?;
    }
}
