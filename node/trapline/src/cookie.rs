//! Where a node's cookie comes from.

use crate::{Cookie, StartError};

/// The cookie of a node that was given none.
pub(crate) fn find() -> Result<Cookie, StartError> {
    std::env::var("TRAPLINE_COOKIE").map(Cookie::new).map_err(|_| StartError::NoCookie)
}
