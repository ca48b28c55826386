//! The faults behind SQLite's errors and the file system's.

use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::{ErrorCode, ffi};

use crate::Fault;
use crate::database::Failure;

pub(super) fn of_file(path: &Path, error: io::Error) -> Failure {
    Failure::new(fault_of(&error), format_args!("cannot open {path:?}: {error}"))
}

pub(super) fn locked() -> Failure {
    Failure::new(
        Fault::Locked,
        "another process holds its lock; if that one is stopped, continue it or end it",
    )
}

fn fault_of(error: &io::Error) -> Fault {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => Fault::Full,
        ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied => Fault::ReadOnly,
        _ => Fault::Other,
    }
}

pub(super) fn of_sql(sql: &rusqlite::Connection, error: rusqlite::Error) -> Failure {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => locked(),
        Some(ErrorCode::DiskFull) => Failure::new(Fault::Full, error),
        Some(ErrorCode::ReadOnly) => Failure::new(Fault::ReadOnly, error),
        // SQLite calls a spent quota an I/O error, and a full disk too unless a plain write met it.
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => {
            #[expect(unsafe_code)]
            // SAFETY: the handle is open while `sql` is borrowed, and the call only reads a number from it.
            let cause =
                io::Error::from_raw_os_error(unsafe { ffi::sqlite3_system_errno(sql.handle()) });
            Failure::new(fault_of(&cause), format_args!("{error}: {cause}"))
        }
        _ => Failure::new(Fault::Other, error),
    }
}
