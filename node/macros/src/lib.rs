//! Trapline's attributes and macros. They are documented where `trapline` exports them.
#![expect(missing_docs)]

mod export;
mod name;
mod preempt;
mod process;
mod receive;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn process(options: TokenStream, function: TokenStream) -> TokenStream {
    emit(process::expand(options.into(), function.into()))
}

#[proc_macro_attribute]
pub fn export(options: TokenStream, function: TokenStream) -> TokenStream {
    emit(export::expand(options.into(), function.into()))
}

#[proc_macro_attribute]
pub fn preemptible(options: TokenStream, function: TokenStream) -> TokenStream {
    emit(preempt::expand(options.into(), function.into()))
}

#[proc_macro]
pub fn receive(input: TokenStream) -> TokenStream {
    emit(receive::expand(input.into()))
}

fn emit(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

#[cfg(test)]
mod tests {
    use proc_macro2::TokenStream;
    use quote::quote;

    use super::{export, preempt, process, receive};

    #[track_caller]
    fn assert_refused(expansion: syn::Result<TokenStream>, advice: &str) {
        let error = expansion.expect_err("this should not compile").to_string();
        assert!(error.contains(advice), "{error}");
    }

    #[test]
    fn r8_the_attributes_apply_to_async_functions() {
        for expand in [process::expand, preempt::expand] {
            assert_refused(expand(quote!(), quote! { fn f() {} }), "add `async`");
            assert_refused(expand(quote!(), quote! { struct S; }), "expected `fn`");
        }
    }

    #[test]
    fn a_signature_that_no_process_can_have_is_refused_with_advice() {
        for (function, advice) in [
            (quote! { async fn f(self) {} }, "without `self`"),
            (quote! { async fn f(n: u8, p: Process<u8>) {} }, "must be the first parameter"),
            (quote! { async fn f(n: impl Send) {} }, "use a type parameter"),
            (quote! { async fn f(text: &str) {} }, "takes this by value"),
            (quote! { async fn f() -> ! { loop {} } }, "leave out `-> !`"),
        ] {
            assert_refused(process::expand(quote!(), function), advice);
        }
    }

    #[test]
    fn a_signature_that_erlang_cannot_call_is_refused_with_advice() {
        let many = (0..13).map(|_| quote!(_: u8));
        for (function, advice) in [
            (quote! { fn f(&self) {} }, "without `self`"),
            (quote! { fn f<T>(n: T) {} }, "can't be generic"),
            (quote! { fn f(n: impl Send) {} }, "name a type here"),
            (quote! { fn f(text: &str) {} }, "take this by value"),
            (quote! { fn f(p: Process<Term>) {} }, "take `&Process<Term>`"),
            (quote! { fn f(n: u8, p: &Process<Term>) {} }, "must be the first parameter"),
            (quote! { fn f() -> impl Future {} }, "write `async fn`"),
            (quote! { unsafe fn f() {} }, "must be safe"),
            (quote! { fn f(#(#many),*) {} }, "at most 12 arguments"),
        ] {
            assert_refused(export::expand(quote!(), function), advice);
        }
        assert_refused(export::expand(quote!(name = "m:f/0"), quote! { fn f() {} }), "the arity");
    }

    #[test]
    fn a_bad_option_is_refused_with_advice() {
        let function = || quote! { async fn f() {} };
        assert_refused(process::expand(quote!(link), function()), "the only option is");
        for name in ["f", ":f", "m:", "a::b", "a:b:c"] {
            let expansion = process::expand(quote!(name = #name), function());
            assert_refused(expansion, "write the name as \"module:function\"");
        }
        assert_refused(preempt::expand(quote!(name = "m:f"), function()), "unexpected token");
    }

    #[test]
    fn a_malformed_receive_is_refused_with_advice() {
        assert_refused(receive::expand(quote!(p, {})), "needs a pattern or an `after` arm");
        let late_arm = quote!(p, { after TIME => {}, message => {} });
        assert_refused(receive::expand(late_arm), "`after` must be the last arm");
        let unknown = quote!(p, eagerly, { message => {} });
        assert_refused(receive::expand(unknown), "`since MARK` and `within_bound`");
    }
}
