//! Built-in functions that work in slices, so that a large input starves no one.
//!
//! Each is charged by the work that it does, and gives way when the caller's budget is spent.
//! Killing the caller, or dropping the future, frees what it had saved. The results are OTP's.
//!
//! ```
//! use trapline::builtins::{self, lists, re::Regex};
//! use trapline::{Term, atom};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! assert_eq!(builtins::crc32("123456789").await, 0xCBF4_3926);
//!
//! let options: Term = "[{host, db}, {port, 7373}]".parse()?;
//! let port = lists::keyfind(atom!("port"), 1, &options).await?;
//! assert_eq!(port.unwrap().to_string(), "{port,7373}");
//!
//! let pair = Regex::new(r"(\w+)=(?<value>\w+)").await?;
//! let found = pair.search("colour=red").first().await?.unwrap();
//! assert_eq!(found.named("value"), Some(&b"red"[..]));
//! # Ok(()) }
//! ```

#[cfg(feature = "regex")]
pub use trapline_builtins::re;
pub use trapline_builtins::{
    Error, adler32, binary_to_term, crc32, iodata, lists, md5, term_to_binary, unicode,
};
