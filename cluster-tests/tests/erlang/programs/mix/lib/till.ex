defmodule Till do
  @moduledoc "An application that keeps a total."
  use Application

  @impl true
  @spec start(Application.start_type(), term()) :: Supervisor.on_start()
  def start(_type, _args) do
    float = Application.get_env(:till, :float, 0)
    agent = %{id: Till, start: {Agent, :start_link, [fn -> float end, [name: Till]]}}
    Supervisor.start_link([agent], strategy: :one_for_one)
  end

  @impl true
  @spec stop(term()) :: :ok
  def stop(_state), do: IO.puts("closed")

  @doc """
  Adds to the total, and gives it.

      iex> Till.add(2) + 3 == Till.add(3)
      true
  """
  @spec add(integer()) :: integer()
  def add(cents), do: Agent.get_and_update(Till, &{&1 + cents, &1 + cents})

  @spec on_trapline?() :: boolean()
  def on_trapline?, do: to_string(:erlang.system_info(:system_version)) =~ "trapline"

  @spec main([String.t()]) :: :ok
  def main([cents]), do: IO.puts("#{add(String.to_integer(cents))} #{on_trapline?()}")
end
