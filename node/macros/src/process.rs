//! The `process` attribute.
//!
//! `async fn counter(p: Process<M>, total: u64)` becomes `fn counter(total: u64)`, which returns the
//! function's name, its arguments and its entry point. The original moves inside it, and is
//! entered in the registry unless it is generic.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{
    Error, FnArg, GenericArgument, Ident, ItemFn, Pat, PathArguments, Result, ReturnType, Type,
    Visibility,
};

use crate::name::Name;
use crate::preempt;

pub(crate) fn expand(options: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let function = syn::parse2(function)?;
    expand_as(&Name::of(options, &function)?, function)
}

pub(crate) fn expand_as(name: &Name, mut inner: ItemFn) -> Result<TokenStream> {
    preempt::make_preemptible(&mut inner)?;
    let Parameters { message, names, types } = Parameters::of(&inner)?;

    let ident = std::mem::replace(&mut inner.sig.ident, format_ident!("__process"));
    let visibility = std::mem::replace(&mut inner.vis, Visibility::Inherited);
    let attributes = std::mem::take(&mut inner.attrs);
    let generics = &inner.sig.generics;
    let (_, type_arguments, where_clause) = generics.split_for_impl();
    let turbofish = type_arguments.as_turbofish();
    let result = match &inner.sig.output {
        ReturnType::Type(_, result) if matches!(**result, Type::Never(_)) => {
            return Err(Error::new_spanned(result, "leave out `-> !`: a process may just loop"));
        }
        ReturnType::Type(_, result) => quote!(#result),
        ReturnType::Default => quote!(()),
    };

    let private = quote!(::trapline::__private);
    let probe =
        |of: &TokenStream| quote!((&&&&#private::Probe::<#of>(::core::marker::PhantomData)));
    let process = Ident::new("__handle", Span::mixed_site());
    let call = match message {
        Some(_) => quote!(__process #turbofish(#process, #(#names),*)),
        None => quote!({ ::core::mem::drop(#process); __process #turbofish(#(#names),*) }),
    };
    // The compiler reports one error for a place, so this check is placed at the function's name.
    let code = Ident::new("code", Span::mixed_site().located_at(ident.span()));
    let checked = quote!({ let #code = #call; #private::suspendable(#code) });
    let message = message.map_or(quote!(()), |message| quote!(#message));
    let arguments = quote!((#(#types,)*));
    // Method lookup ignores lifetimes, so a probe would take `&'static str` for `DeserializeOwned`.
    let decoder = |of: &TokenStream, method: TokenStream| match (probe(of), has_reference(of)) {
        (probe, false) => quote!(#probe.#method()),
        (_, true) => quote!(::core::option::Option::None),
    };
    let message_decoder = decoder(&message, quote!(message));
    let arguments_decoder = decoder(&arguments, quote!(arguments));
    let (of_message, of_result) = (probe(&message), probe(&result));
    let name = name.with_arity(names.len());

    let (returns, export) = if generics.params.is_empty() {
        let export = quote! {
            #private::inventory::submit!(#private::ProcessFunction {
                name: &__NAME,
                is_server: || #of_message.is_server(),
                prepare: |launch| launch.with(
                    #private::Codecs {
                        message: #message_decoder,
                        args: #arguments_decoder,
                        result: #of_result.result(),
                        failure: #of_result.failure(),
                    },
                    |#process, (#(#names,)*)| #call,
                ),
            });
        };
        (quote!(::trapline::Function<#message, #arguments, #result>), export)
    } else {
        // It has no single name, so it must not pass for something that `spawn_on` takes.
        (quote!(impl ::trapline::Spawnable<#message>), quote!())
    };

    Ok(quote! {
        #(#attributes)*
        #visibility fn #ident #generics(#(#names: #types),*) -> #returns #where_clause {
            use #private::{
                ProbeArguments as _, ProbeFailure as _, ProbeMessage as _, ProbeResult as _,
                ProbeServer as _,
            };

            static __NAME: #private::FunctionName = #name;
            #inner
            #export
            #private::function::<#message, #arguments, #result>(
                &__NAME,
                (#(#names,)*),
                #message_decoder,
                |#process, (#(#names,)*)| #private::body(#checked, |result| #of_result.failure()(&result)),
            )
        }
    })
}

fn has_reference(ty: &TokenStream) -> bool {
    ty.clone().into_iter().any(|token| match token {
        TokenTree::Group(group) => has_reference(&group.stream()),
        TokenTree::Punct(punct) => punct.as_char() == '&',
        TokenTree::Ident(_) | TokenTree::Literal(_) => false,
    })
}

struct Parameters {
    /// The `M` of a leading `Process<M>`.
    message: Option<Type>,
    names: Vec<Ident>,
    types: Vec<Type>,
}

impl Parameters {
    fn of(function: &ItemFn) -> Result<Self> {
        let mut parameters = Self { message: None, names: Vec::new(), types: Vec::new() };
        for (index, input) in function.sig.inputs.iter().enumerate() {
            let FnArg::Typed(input) = input else {
                return Err(Error::new_spanned(
                    input,
                    "a process is a free function, without `self`",
                ));
            };
            let refuse = |message| Err(Error::new_spanned(&input.ty, message));
            match (&*input.ty, message_type(&input.ty)) {
                (_, Some(message)) if index == 0 => parameters.message = Some(message.clone()),
                (_, Some(_)) => return refuse("the `Process` must be the first parameter"),
                (Type::ImplTrait(_), _) => return refuse("use a type parameter instead of `impl`"),
                (Type::Reference(reference), _) if reference.lifetime.is_none() => {
                    return refuse("a process outlives its caller, so it takes this by value");
                }
                (ty, None) => {
                    parameters.types.push(ty.clone());
                    parameters.names.push(match &*input.pat {
                        Pat::Ident(pattern) => Ident::new(
                            &pattern.ident.to_string().replace("r#", "_"),
                            Span::mixed_site(),
                        ),
                        _ => format_ident!("argument_{index}", span = Span::mixed_site()),
                    });
                }
            }
        }
        Ok(parameters)
    }
}

pub(crate) fn message_type(ty: &Type) -> Option<&Type> {
    let last = match ty {
        Type::Group(group) => return message_type(&group.elem),
        Type::Path(path) => path.path.segments.last().filter(|last| last.ident == "Process")?,
        _ => return None,
    };
    match &last.arguments {
        PathArguments::AngleBracketed(list) => match list.args.first()? {
            GenericArgument::Type(message) => Some(message),
            _ => None,
        },
        _ => None,
    }
}
