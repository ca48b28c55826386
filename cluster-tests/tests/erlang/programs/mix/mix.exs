defmodule Till.MixProject do
  use Mix.Project

  @spec project() :: keyword()
  def project do
    [app: :till, version: "0.1.0", escript: [main_module: Till]]
  end

  @spec application() :: keyword()
  def application do
    [mod: {Till, []}, extra_applications: [:logger]]
  end
end
