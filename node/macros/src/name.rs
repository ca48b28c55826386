//! The name by which Erlang and other nodes know a function.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Error, ItemFn, LitStr, Result};

const MOST_ATOM_CHARS: usize = 255;

pub(crate) struct Name {
    /// An expression for the module's path.
    path: TokenStream,
    function: String,
}

impl Name {
    /// The one in the option `name = "module:function"`, or else the function's own.
    pub(crate) fn of(options: TokenStream, item: &ItemFn) -> Result<Self> {
        let function = item.sig.ident.unraw().to_string();
        let mut name = Self { path: quote!(::core::module_path!()), function };
        let parser = syn::meta::parser(|option| {
            if !option.path.is_ident("name") {
                return Err(option.error("the only option is `name = \"module:function\"`"));
            }
            let text: LitStr = option.value()?.parse()?;
            name = Self::parse(&text.value()).map_err(|advice| Error::new_spanned(text, advice))?;
            Ok(())
        });
        parser.parse2(options)?;
        Ok(name)
    }

    fn parse(text: &str) -> std::result::Result<Self, &'static str> {
        let is_too_long = |part: &str| part.chars().count() > MOST_ATOM_CHARS;
        let has_arity =
            |part: &str| part.rsplit_once('/').is_some_and(|(_, n)| n.parse::<u8>().is_ok());
        match text.split(':').collect::<Vec<_>>()[..] {
            [module, function] if is_too_long(module) || is_too_long(function) => {
                Err("an atom has at most 255 characters")
            }
            [_, function] if has_arity(function) => {
                Err("leave out the arity: the signature gives it")
            }
            [module, function] if !module.is_empty() && !function.is_empty() => {
                Ok(Self { path: quote!(#module), function: function.to_owned() })
            }
            _ => Err("write the name as \"module:function\""),
        }
    }

    /// An expression for its `FunctionName`.
    pub(crate) fn with_arity(&self, arity: usize) -> TokenStream {
        let (Self { path, function }, arity) = (self, u32::try_from(arity).unwrap_or(u32::MAX));
        quote! {
            ::trapline::__private::FunctionName { path: #path, function: #function, arity: #arity }
        }
    }
}
