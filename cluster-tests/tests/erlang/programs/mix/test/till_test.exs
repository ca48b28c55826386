defmodule TillTest do
  use ExUnit.Case
  doctest Till

  test "the tests run on Trapline" do
    assert Till.on_trapline?()
  end
end
