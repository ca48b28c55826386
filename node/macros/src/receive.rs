//! The `receive!` macro.
//!
//! The patterns are matched twice. The filter finds out which arm a message is for, by a guard that
//! notes the arm and then fails, so nothing is moved out of the message. Once the message is
//! received, a second `match` binds it for that arm's body.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Pat, Result, Token, braced};

syn::custom_keyword!(after);

struct Receive {
    process: Expr,
    /// Calls of `since` and `within_bound`, each with its dot.
    options: Vec<TokenStream>,
    arms: Vec<Arm>,
    /// The duration and the body.
    after: Option<(Expr, Expr)>,
}

struct Arm {
    pattern: Pat,
    guard: Option<Expr>,
    body: Expr,
}

impl Parse for Receive {
    fn parse(input: ParseStream) -> Result<Self> {
        let process = input.parse()?;
        input.parse::<Token![,]>()?;
        let mut options = Vec::new();
        while input.peek(Ident) {
            options.push(option(input)?);
            input.parse::<Token![,]>()?;
        }
        let content;
        braced!(content in input);
        let mut receive = Self { process, options, arms: Vec::new(), after: None };
        while !content.is_empty() {
            if receive.after.is_some() {
                return Err(content.error("`after` must be the last arm"));
            }
            if content.parse::<Option<after>>()?.is_some() {
                receive.after = Some((content.parse()?, body(&content)?));
                continue;
            }
            let pattern = Pat::parse_multi_with_leading_vert(&content)?;
            let guard =
                content.parse::<Option<Token![if]>>()?.map(|_| content.parse()).transpose()?;
            receive.arms.push(Arm { pattern, guard, body: body(&content)? });
        }
        Ok(receive)
    }
}

fn option(input: ParseStream) -> Result<TokenStream> {
    let name: Ident = input.parse()?;
    if name == "within_bound" {
        Ok(quote!(.#name()))
    } else if name == "since" {
        let mark: Expr = input.parse()?;
        Ok(quote!(.#name(#mark)))
    } else {
        Err(Error::new(name.span(), "the options are `since MARK` and `within_bound`"))
    }
}

fn body(input: ParseStream) -> Result<Expr> {
    input.parse::<Token![=>]>()?;
    let body = Expr::parse_with_earlier_boundary_rule(input)?;
    input.parse::<Option<Token![,]>>()?;
    Ok(body)
}

pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let Receive { process, options, arms, after } = syn::parse2(input)?;
    if arms.is_empty() && after.is_none() {
        return Err(Error::new(Span::call_site(), "`receive!` needs a pattern or an `after` arm"));
    }
    let [arm, message] = ["arm", "message"].map(|name| Ident::new(name, Span::mixed_site()));

    let tests = arms.iter().zip(1_usize..).map(|(Arm { pattern, guard, .. }, number)| {
        let guard = guard.iter();
        quote!(#pattern if #arm == 0 #(&& (#guard))* && { #arm = #number; false } => unreachable!(),)
    });
    let receive = quote! {
        ::trapline::__private::receive(&#process, |#message| {
            #[allow(unused_variables, unused_mut, unused_parens, unreachable_patterns)]
            let #message = match #message { #(#tests)* #message => #message };
            (#arm != 0, #message)
        })
        #(#options)*
    };

    // The guard is there only so that what it mentions counts as used.
    let bodies = arms.iter().zip(1_usize..).map(|(Arm { pattern, guard, body }, number)| {
        let guard = guard.iter();
        quote!(#pattern if #arm == #number #(&& (true || (#guard)))* => #body,)
    });
    let dispatch = quote!(match #message { #(#bodies)* _ => unreachable!() });

    Ok(match after {
        None => quote!({
            let mut #arm = 0;
            let #message = #receive.await;
            #dispatch
        }),
        Some((duration, body)) => quote!({
            let mut #arm = 0;
            let #message = #receive.timeout(#duration).await;
            match #message {
                ::core::result::Result::Ok(#message) => #dispatch,
                ::core::result::Result::Err(_) => #body,
            }
        }),
    })
}
