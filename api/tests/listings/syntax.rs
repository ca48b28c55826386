//! Writing types, bounds and signatures, without what may change freely: the names of parameters,
//! and the modules that things are defined in.

use std::borrow::Borrow;

use rustdoc_types::{
    AssocItemConstraint, AssocItemConstraintKind, Crate, Function, FunctionSignature, GenericArg,
    GenericArgs, GenericBound, GenericParamDef, GenericParamDefKind, Generics, Impl, Path,
    PreciseCapturingArg, Term, TraitBoundModifier, Type, WherePredicate,
};

use crate::exports::{self, Exports};

/// Writes what one crate's description holds.
#[derive(Clone, Copy)]
pub(crate) struct Syntax<'a> {
    pub(crate) home: &'a Crate,
    pub(crate) exports: &'a Exports<'a>,
}

pub(crate) fn joined(parts: impl IntoIterator<Item: Borrow<str>>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

/// A list between `open` and `close`, or nothing for an empty one.
fn enclosed(open: &str, parts: impl IntoIterator<Item = String>, close: &str) -> String {
    match joined(parts, ", ") {
        list if list.is_empty() => list,
        list => format!("{open}{list}{close}"),
    }
}

impl<'a> Syntax<'a> {
    /// The export that an `impl` is listed under, unless it is out of users' reach or is another
    /// crate's blanket.
    pub(crate) fn owner(self, block: &Impl) -> Option<&'a str> {
        let mut parts = vec![paths_in(&block.for_)];
        if let Some(contract) = &block.trait_ {
            parts.push(vec![contract]);
            parts.extend(arguments_of(contract).map(paths_in));
        }
        // Further inside, a hidden type can have come from an alias that users do write.
        let mut outermost = parts.iter().filter_map(|paths| paths.first());
        let is_hidden = outermost.any(|path| self.name(path).starts_with("hidden::"));
        if is_hidden || block.blanket_impl.is_some() {
            return None;
        }
        parts.concat().into_iter().find_map(|path| self.exported(path))
    }

    fn exported(self, path: &Path) -> Option<&'a str> {
        Some(&self.exports.get(&exports::key(self.home, path.id)?)?.names[0])
    }

    /// A name of the standard library's stands alone, another crate's has that crate before it, and
    /// one of Trapline's that users can't write has `hidden`.
    fn name(self, path: &Path) -> String {
        if let Some(name) = self.exported(path) {
            return name.to_owned();
        }
        let Some(([origin, inside @ .., name], _)) = exports::key(self.home, path.id) else {
            return format!("hidden::{}", path.path.rsplit("::").next().unwrap_or_default());
        };
        match origin.as_str() {
            "core" | "alloc" | "std" if name == "Error" => format!("{}::{name}", inside[0]),
            "core" | "alloc" | "std" => name.clone(),
            inner if inner.starts_with("trapline") => format!("hidden::{name}"),
            other => format!("{}::{name}", other.trim_end_matches("_core")),
        }
    }

    pub(crate) fn path(self, path: &Path) -> String {
        let arguments = match path.args.as_deref() {
            Some(GenericArgs::AngleBracketed { args, constraints }) => {
                let args = args.iter().map(|arg| self.argument(arg));
                enclosed("<", args.chain(constraints.iter().map(|c| self.constraint(c))), ">")
            }
            Some(GenericArgs::Parenthesized { inputs, output }) => {
                format!("({}){}", self.types(inputs), self.output(output))
            }
            Some(GenericArgs::ReturnTypeNotation) => "(..)".to_owned(),
            None => String::new(),
        };
        self.name(path) + &arguments
    }

    fn argument(self, argument: &GenericArg) -> String {
        match argument {
            GenericArg::Lifetime(lifetime) => lifetime.clone(),
            GenericArg::Type(ty) => self.ty(ty),
            GenericArg::Const(constant) => constant.expr.clone(),
            GenericArg::Infer => "_".to_owned(),
        }
    }

    fn constraint(self, AssocItemConstraint { name, binding, .. }: &AssocItemConstraint) -> String {
        match binding {
            AssocItemConstraintKind::Equality(term) => format!("{name} = {}", self.term(term)),
            AssocItemConstraintKind::Constraint(bounds) => name.clone() + &self.bounded(bounds),
        }
    }

    fn term(self, term: &Term) -> String {
        match term {
            Term::Type(ty) => self.ty(ty),
            Term::Constant(constant) => constant.expr.clone(),
        }
    }

    pub(crate) fn ty(self, ty: &Type) -> String {
        match ty {
            Type::ResolvedPath(path) => self.path(path),
            Type::Primitive(name) if name == "never" => "!".to_owned(),
            Type::Generic(name) | Type::Primitive(name) => name.clone(),
            Type::Tuple(types) if types.len() == 1 => format!("({},)", self.types(types)),
            Type::Tuple(types) => format!("({})", self.types(types)),
            Type::Slice(element) => format!("[{}]", self.ty(element)),
            Type::Array { type_, len } => format!("[{}; {len}]", self.ty(type_)),
            Type::ImplTrait(bounds) => format!("impl {}", self.bounds(bounds)),
            Type::FunctionPointer(pointer) => format!("fn{}", self.signature(&pointer.sig)),
            Type::DynTrait(object) => {
                let traits = object.traits.iter().map(|bound| self.path(&bound.trait_));
                format!("dyn {}", joined(traits.chain(object.lifetime.clone()), " + "))
            }
            Type::BorrowedRef { lifetime, is_mutable, type_ } => {
                let lifetime = enclosed("", lifetime.clone(), " ");
                format!("&{lifetime}{}{}", if *is_mutable { "mut " } else { "" }, self.ty(type_))
            }
            Type::QualifiedPath { name, self_type, .. } => {
                format!("{}::{name}", self.ty(self_type))
            }
            Type::RawPointer { .. } | Type::Pat { .. } | Type::Infer => {
                panic!("the listing has no form for {ty:?}")
            }
        }
    }

    fn types(self, types: &[Type]) -> String {
        joined(types.iter().map(|ty| self.ty(ty)), ", ")
    }

    fn output(self, output: &Option<Type>) -> String {
        enclosed(" -> ", output.iter().map(|ty| self.ty(ty)), "")
    }

    fn signature(self, signature: &FunctionSignature) -> String {
        let inputs = signature.inputs.iter().map(|(name, ty)| match name.as_str() {
            "self" => self.ty(ty).replace("Self", "self"),
            _ => self.ty(ty),
        });
        format!("({}){}", joined(inputs, ", "), self.output(&signature.output))
    }

    pub(crate) fn function(self, name: &str, function: &Function) -> String {
        let Function { header, generics, sig, .. } = function;
        let words = [
            (header.is_const, "const "),
            (header.is_async, "async "),
            (header.is_unsafe, "unsafe "),
        ];
        let words: String = words.iter().filter(|word| word.0).map(|word| word.1).collect();
        let (params, conditions) = (self.params(generics), self.conditions(generics));
        format!("{words}fn {name}{params}{}{conditions}", self.signature(sig))
    }

    fn bounds(self, bounds: &[GenericBound]) -> String {
        let bound = |bound: &GenericBound| match bound {
            GenericBound::TraitBound { trait_, modifier: TraitBoundModifier::Maybe, .. } => {
                format!("?{}", self.path(trait_))
            }
            GenericBound::TraitBound { trait_, .. } => self.path(trait_),
            GenericBound::Outlives(lifetime) => lifetime.clone(),
            GenericBound::Use(captures) => {
                let names = captures.iter().map(|capture| match capture {
                    PreciseCapturingArg::Lifetime(name) | PreciseCapturingArg::Param(name) => {
                        &**name
                    }
                });
                format!("use<{}>", joined(names, ", "))
            }
        };
        joined(bounds.iter().map(bound), " + ")
    }

    /// The bounds after a colon, if there are any.
    pub(crate) fn bounded(self, bounds: &[GenericBound]) -> String {
        enclosed(": ", [self.bounds(bounds)], "")
    }

    pub(crate) fn generics(self, generics: &Generics) -> String {
        self.params(generics) + &self.conditions(generics)
    }

    pub(crate) fn params(self, generics: &Generics) -> String {
        let param = |GenericParamDef { name, kind }: &GenericParamDef| match kind {
            GenericParamDefKind::Type { is_synthetic: true, .. } => None,
            GenericParamDefKind::Type { bounds, default, .. } => {
                let default = enclosed(" = ", default.iter().map(|ty| self.ty(ty)), "");
                Some(format!("{name}{}{default}", self.bounded(bounds)))
            }
            GenericParamDefKind::Lifetime { outlives } => {
                Some(name.clone() + &enclosed(": ", [outlives.join(" + ")], ""))
            }
            GenericParamDefKind::Const { type_, .. } => {
                Some(format!("const {name}: {}", self.ty(type_)))
            }
        };
        enclosed("<", generics.params.iter().filter_map(param), ">")
    }

    pub(crate) fn conditions(self, generics: &Generics) -> String {
        let condition = |condition: &WherePredicate| match condition {
            WherePredicate::BoundPredicate { type_, bounds, .. } => {
                self.ty(type_) + &self.bounded(bounds)
            }
            WherePredicate::LifetimePredicate { lifetime, outlives } => {
                format!("{lifetime}: {}", outlives.join(" + "))
            }
            WherePredicate::EqPredicate { lhs, rhs } => {
                format!("{} = {}", self.ty(lhs), self.term(rhs))
            }
        };
        enclosed(" where ", generics.where_predicates.iter().map(condition), "")
    }
}

/// The named types in `ty`, the outermost first.
fn paths_in(ty: &Type) -> Vec<&Path> {
    match ty {
        Type::ResolvedPath(path) => {
            [path].into_iter().chain(arguments_of(path).flat_map(paths_in)).collect()
        }
        Type::BorrowedRef { type_, .. } | Type::Slice(type_) | Type::Array { type_, .. } => {
            paths_in(type_)
        }
        Type::Tuple(types) => types.iter().flat_map(paths_in).collect(),
        _ => Vec::new(),
    }
}

fn arguments_of(path: &Path) -> impl Iterator<Item = &Type> {
    let arguments = match path.args.as_deref() {
        Some(GenericArgs::AngleBracketed { args, .. }) => &args[..],
        _ => &[],
    };
    arguments.iter().filter_map(|arg| if let GenericArg::Type(ty) = arg { Some(ty) } else { None })
}
