//! `erl` and `exec` in a binary that can't be an emulator.

use std::ffi::OsString;

use super::Failure;
use crate::app::Program;

pub(super) fn emulator_arguments() -> Option<Vec<OsString>> {
    None
}

pub(super) async fn emulate(arguments: Vec<OsString>, _: Program) -> Result<(), Failure> {
    erl(&arguments)
}

pub(super) fn exec(_: &OsString, arguments: &[OsString]) -> Result<(), Failure> {
    erl(arguments)
}

pub(super) fn erl(_: &[OsString]) -> Result<(), Failure> {
    Err(Failure::new("this takes a binary that was built with the features `beam` and `erlang`"))
}
