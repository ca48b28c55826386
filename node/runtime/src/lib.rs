//! Trapline's processes, scheduler, mailboxes, signals and traps.
