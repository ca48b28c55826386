//! Trapline's attributes and macros. They are documented where `trapline` exports them.

mod preempt;
mod process;
mod receive;

use proc_macro::TokenStream;

/// Makes an `async fn` a process: preemptible, and spawnable by name from any node.
#[proc_macro_attribute]
pub fn process(options: TokenStream, function: TokenStream) -> TokenStream {
    emit(process::expand(options.into(), function.into()))
}

/// Makes an `async fn` that processes call preemptible.
#[proc_macro_attribute]
pub fn preemptible(options: TokenStream, function: TokenStream) -> TokenStream {
    emit(preempt::expand(options.into(), function.into()))
}

/// A selective receive with patterns, guards and a timeout.
#[proc_macro]
pub fn receive(input: TokenStream) -> TokenStream {
    emit(receive::expand(input.into()))
}

fn emit(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}
