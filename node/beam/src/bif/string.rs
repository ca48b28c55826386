//! The module `string`, which is OTP's own but for this.

use trapline_term::{TermRef, atom, atoms};

use super::erlang::floats::split;
use super::support::walk;
use crate::vm::Context;

bifs! { "string":
    "list_to_float" / 1 => builds from_start_of_list,
}

async fn from_start_of_list<'h>(
    cx: &mut Context<'h>,
    list: TermRef<'h>,
) -> (TermRef<'h>, TermRef<'h>) {
    let why_not = if walk::is_list(list) { atom!("no_float") } else { atom!("not_a_list") };
    split(cx, list).await.unwrap_or((atoms::ERROR.into(), why_not.into()))
}
