//! The `export` attribute.
//!
//! The function stays as it is, apart from its preemption points. Beside it go an entry for
//! bytecode, which calls it in the calling process, and a process function of the same name, by
//! which other nodes and the command line apply it.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, Result, ReturnType, Safety, Type};

use crate::name::Name;
use crate::process::message_type;
use crate::{preempt, process};

/// As many as a process function can be given by name.
const MOST_ARGUMENTS: usize = 12;

pub(crate) fn expand(options: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let mut item: ItemFn = syn::parse2(function)?;
    let is_async = item.sig.asyncness.is_some();
    if is_async {
        preempt::make_preemptible(&mut item)?;
    }
    let (takes_caller, types) = parameters(&item)?;
    let result = result(&item)?;
    let name = Name::of(options, &item)?;

    let private = quote!(::trapline::__private);
    let local = |name: &str| format_ident!("{name}", span = Span::mixed_site());
    let (caller, args, value) = (local("caller"), local("args"), local("value"));
    let names: Vec<_> = (0..types.len()).map(|at| local(&format!("argument_{at}"))).collect();
    let (ident, wait) = (&item.sig.ident, is_async.then(|| quote!(.await)));
    let lent = takes_caller.then(|| quote!(&#caller,));
    let call = quote!(#ident(#lent #(#names),*) #wait);

    // The spans make an error about serde point at the type that lacks it.
    let decoded = types.iter().enumerate().map(|(at, ty)| {
        quote_spanned!(ty.span()=> #private::exported_argument::<#ty>(#caller, #args[#at])?)
    });
    let encoded = quote_spanned!(result.span()=> #private::exported_result::<#result>(#value));
    let body = quote!({ #(let #names = #decoded;)* let #value = #call; #encoded });
    let code = match is_async {
        true => quote!(Traps(|#caller, #args| ::std::boxed::Box::pin(async move #body))),
        false => quote!(Plain(|#caller, #args| #body)),
    };

    let entry = format_ident!("__by_name", span = Span::call_site().located_at(ident.span()));
    let by_name = process::expand_as(
        &name,
        syn::parse2(quote! {
            async fn #entry(
                #caller: ::trapline::Process<::trapline::Term>, #(#names: #types),*
            ) -> #result {
                #call
            }
        })?,
    )?;
    let name = name.with_arity(types.len());
    Ok(quote! {
        #item

        #[allow(dead_code, unused_variables, clippy::all)]
        const _: () = {
            #by_name
            #private::inventory::submit!(#private::Exported {
                name: #name,
                code: #private::ExportedCode::#code,
            });
        };
    })
}

/// Whether the first parameter is the calling process, and the types of the others.
fn parameters(item: &ItemFn) -> Result<(bool, Vec<&Type>)> {
    let signature = &item.sig;
    if !signature.generics.params.is_empty() {
        let advice = "an exported function can't be generic; take a `Term` for any value";
        return Err(Error::new_spanned(&signature.generics, advice));
    }
    if let Safety::Unsafe(unsafety) = &signature.safety {
        return Err(Error::new_spanned(unsafety, "an exported function must be safe to call"));
    }
    let (mut takes_caller, mut types) = (false, Vec::new());
    for (at, input) in signature.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "export a free function, without `self`"));
        };
        let refuse = |advice| Err(Error::new_spanned(&input.ty, advice));
        match &*input.ty {
            Type::Reference(to) if message_type(&to.elem).is_some() => match at {
                0 => takes_caller = true,
                _ => return refuse("the `&Process<Term>` must be the first parameter"),
            },
            ty if message_type(ty).is_some() => {
                return refuse("the process is the caller's, so take `&Process<Term>`");
            }
            Type::Reference(_) => return refuse("take this by value, as a `String` or a `Binary`"),
            Type::ImplTrait(_) => return refuse("name a type here; `Term` takes any value"),
            _ if types.len() == MOST_ARGUMENTS => {
                return refuse("an exported function takes at most 12 arguments");
            }
            ty => types.push(ty),
        }
    }
    Ok((takes_caller, types))
}

fn result(item: &ItemFn) -> Result<TokenStream> {
    match &item.sig.output {
        ReturnType::Default => Ok(quote!(())),
        ReturnType::Type(_, ty) if matches!(**ty, Type::ImplTrait(_) | Type::Never(_)) => {
            Err(Error::new_spanned(ty, "name the type that it returns; to trap, write `async fn`"))
        }
        ReturnType::Type(_, ty) => Ok(quote!(#ty)),
    }
}
