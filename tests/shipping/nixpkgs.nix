# The names of nixpkgs that the flake may use. A package is the folder of its name in `store`.
store:
let
  package = name: "${store}/${name}";
  names = [ "autoPatchelfHook" "docker-client" "git" "nodejs_22" "python313" "ruff" "tmux" "unzip" ];
  packagesFor = isLinux: builtins.listToAttrs (map (name: { inherit name; value = package name; }) names) // {
    lib.optionals = wanted: list: if wanted then list else [ ];
    fetchPypi = { pname, version, format, dist, python, platform, sha256 }@arguments: arguments;
    stdenv = {
      hostPlatform = { inherit isLinux; };
      cc.cc.lib = package "gcc-lib";
      mkDerivation = arguments: { inherit arguments; outPath = package arguments.pname; };
    };
    mkShell = { packages, shellHook }: {
      inherit packages shellHook;
      derivations = map (each: each.arguments) (builtins.filter builtins.isAttrs packages);
    };
  };
in
{
  legacyPackages = {
    x86_64-linux = packagesFor true;
    aarch64-linux = packagesFor true;
    x86_64-darwin = packagesFor false;
    aarch64-darwin = packagesFor false;
  };
}
