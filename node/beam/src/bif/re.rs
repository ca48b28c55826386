//! The module `re`.

use trapline_builtins::bif::{self, re};
use trapline_term::TermRef;

bifs! { "re":
    "compile" / 1 => sliced re::compile_1,
    "compile" / 2 => sliced re::compile_2,
    "import" / 1 => sliced re::import,
    "inspect" / 2 => sliced re::inspect,
    "internal_run" / 4 => sliced run_again,
    "run" / 2 => sliced re::run_2,
    "run" / 3 => sliced re::run_3,
    "version" / 0 => pure re::version,
}

/// OTP skips the check of the subject's encoding unless `_is_first`. Here it always runs, since
/// PCRE2 is unsound on invalid UTF-8.
async fn run_again<'h>(
    subject: TermRef<'h>,
    pattern: TermRef<'h>,
    options: TermRef<'h>,
    _is_first: bool,
) -> bif::BifResult<'h> {
    re::run_3(subject, pattern, options).await
}
