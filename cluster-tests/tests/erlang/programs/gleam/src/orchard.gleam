//// Gleam's language at work. It needs no package, so it reaches Erlang's
//// libraries by itself.

pub type Tree(a) {
  Leaf
  Branch(left: Tree(a), key: Int, value: a, right: Tree(a))
}

pub type Fault {
  Short
  BadVersion(found: Int)
}

pub type Pid

pub type Server

@external(erlang, "io", "format")
fn format(text: String, args: List(a)) -> Nil

@external(erlang, "erlang", "integer_to_binary")
fn text_of(number: Int) -> String

@external(erlang, "string", "uppercase")
fn uppercase(text: String) -> String

@external(erlang, "erlang", "self")
fn self() -> Pid

@external(erlang, "erlang", "node")
fn node() -> Server

@external(erlang, "erpc", "call")
fn call(on: Server, work: fn() -> a, patience: Int) -> a

fn show(value: a) -> Nil {
  format("~tp~n", [value])
}

fn fold(list: List(a), from: b, with: fn(b, a) -> b) -> b {
  case list {
    [] -> from
    [first, ..rest] -> fold(rest, with(from, first), with)
  }
}

fn insert(tree: Tree(a), key: Int, value: a) -> Tree(a) {
  case tree {
    Leaf -> Branch(Leaf, key, value, Leaf)
    Branch(..) if key < tree.key ->
      Branch(..tree, left: insert(tree.left, key, value))
    Branch(..) -> Branch(..tree, right: insert(tree.right, key, value))
  }
}

fn values(tree: Tree(a), after: List(a)) -> List(a) {
  case tree {
    Leaf -> after
    Branch(left:, value:, right:, ..) ->
      values(left, [value, ..values(right, after)])
  }
}

fn try(result: Result(a, e), then: fn(a) -> Result(b, e)) -> Result(b, e) {
  case result {
    Ok(value) -> then(value)
    Error(fault) -> Error(fault)
  }
}

fn frame(bits: BitArray) -> Result(#(BitArray, BitArray), Fault) {
  case bits {
    <<1:4, size:12, body:bytes-size(size), rest:bytes>> -> Ok(#(body, rest))
    <<found:4, _:bits>> if found != 1 -> Error(BadVersion(found))
    _ -> Error(Short)
  }
}

fn pair(bits: BitArray) -> Result(List(BitArray), Fault) {
  use #(first, rest) <- try(frame(bits))
  use #(second, _) <- try(frame(rest))
  Ok([first, second])
}

fn factorial(number: Int) -> Int {
  case number {
    0 -> 1
    _ -> number * factorial(number - 1)
  }
}

pub fn main() -> Nil {
  [5, 2, 8, 1, 9]
  |> fold(Leaf, fn(tree, key) { insert(tree, key, "tree " <> text_of(key)) })
  |> values([])
  |> show

  show(pair(<<1:4, 2:12, "hi", 1:4, 3:12, "€">>))
  show([pair(<<1:4, 9:12>>), pair(<<7:4, 0:4>>)])
  show(#(factorial(30), 7 / 0, -7 % 2, 1.5 *. 3.0))

  let assert "pear: " <> kind = "pear: süß"
  format("~ts~n", [uppercase(kind)])

  let parent = self()
  show(call(node(), fn() { #(self() != parent, factorial(5)) }, 60_000))
}
