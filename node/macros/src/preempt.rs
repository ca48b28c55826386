//! Putting preemption points at the entry of a function and at the top of each of its loops.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Nothing, ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Block, Error, Expr, Item, ItemFn, Macro, Result, Token, Type, parse_quote_spanned,
};

pub(crate) fn expand(options: TokenStream, function: TokenStream) -> Result<TokenStream> {
    syn::parse2::<Nothing>(options)?;
    let mut function = syn::parse2(function)?;
    make_preemptible(&mut function)?;
    Ok(function.into_token_stream())
}

pub(crate) fn make_preemptible(function: &mut ItemFn) -> Result<()> {
    if function.sig.asyncness.is_none() {
        let message = "only an `async fn` can be preempted; add `async`";
        return Err(Error::new_spanned(function.sig.fn_token, message));
    }
    Loops { checked: true }.visit_block_mut(&mut function.block);
    add_checkpoint(&mut function.block);
    Ok(())
}

fn add_checkpoint(block: &mut Block) {
    // So that an error about a value held across it points at the loop.
    let span = Span::call_site().located_at(block.brace_token.span.open());
    let checkpoint = parse_quote_spanned!(span=> ::trapline::__private::Checkpoint::new().await;);
    block.stmts.insert(0, checkpoint);
}

/// Removes `#[no_preempt]`, and returns whether it was there.
fn opts_out(attributes: &mut Vec<Attribute>) -> bool {
    let count = attributes.len();
    attributes.retain(|attribute| !attribute.path().is_ident("no_preempt"));
    attributes.len() < count
}

struct Loops {
    /// `false` inside an opt-out, and where `await` isn't allowed.
    checked: bool,
}

impl VisitMut for Loops {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let unchecked = match expr {
            Expr::Loop(e) => opts_out(&mut e.attrs),
            Expr::While(e) => opts_out(&mut e.attrs),
            Expr::ForLoop(e) => opts_out(&mut e.attrs),
            Expr::Block(e) => opts_out(&mut e.attrs),
            Expr::Closure(_) | Expr::Const(_) => true,
            _ => false,
        };
        let mut inside = Self { checked: self.checked && !unchecked };
        visit_mut::visit_expr_mut(&mut inside, expr);
        match expr {
            _ if !inside.checked => {}
            Expr::Loop(e) => add_checkpoint(&mut e.body),
            Expr::While(e) => add_checkpoint(&mut e.body),
            Expr::ForLoop(e) => add_checkpoint(&mut e.body),
            _ => {}
        }
    }

    /// A macro's tokens mean nothing in general. These two have arms that run in the function.
    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let name = call.path.segments.last().map(|segment| &segment.ident);
        if name.is_some_and(|name| name == "receive" || name == "select")
            && let Ok(tokens) = (|input: ParseStream| self.arms(input)).parse2(call.tokens.clone())
        {
            call.tokens = tokens;
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut Type) {}
}

impl Loops {
    /// Copies tokens, and visits the expression after each `=>`.
    fn arms(&mut self, input: ParseStream) -> Result<TokenStream> {
        let mut output = TokenStream::new();
        while !input.is_empty() {
            if let Some(arrow) = input.parse::<Option<Token![=>]>>()? {
                let mut body = Expr::parse_with_earlier_boundary_rule(input)?;
                self.visit_expr_mut(&mut body);
                output.extend(quote!(#arrow #body));
                continue;
            }
            match input.parse()? {
                // The arms of `receive!(p, { .. })`.
                TokenTree::Group(group) if input.is_empty() => {
                    let arms = (|input: ParseStream| self.arms(input)).parse2(group.stream())?;
                    let mut visited = Group::new(group.delimiter(), arms);
                    visited.set_span(group.span());
                    visited.to_tokens(&mut output);
                }
                token => token.to_tokens(&mut output),
            }
        }
        Ok(output)
    }
}
