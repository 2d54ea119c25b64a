{
  description = "The toolkit, its locked dependencies, and the programs that it drives";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs = { self, nixpkgs }:
    let
      # The Deno wheels of requirements.txt: nixpkgs has another version, and Sessions accept only this one.
      denoVersion = "2.9.5";
      denoWheels = {
        x86_64-linux = {
          platform = "manylinux_2_27_x86_64";
          sha256 = "e5aec0419739fd0359663a78765d4feda19d1d0b60a682d25add9b78e19f95b4";
        };
        aarch64-linux = {
          platform = "manylinux_2_27_aarch64";
          sha256 = "bccec0965917b6daa323f9ce6ad8e884e0854506b0cdaec9de41bdac7620109a";
        };
        x86_64-darwin = {
          platform = "macosx_10_12_x86_64";
          sha256 = "d321f54f82cb535904a108afd970c1c3e1db23716db1ab0cda5e0ca993dbf824";
        };
        aarch64-darwin = {
          platform = "macosx_11_0_arm64";
          sha256 = "696dffb666d6336a3527857b2f9b665db33b07883bb6adc3595dbb3b78748cf1";
        };
      };

      shellFor = system: wheel:
        let
          pkgs = nixpkgs.legacyPackages.${system};
          onLinux = pkgs.lib.optionals pkgs.stdenv.hostPlatform.isLinux;
          deno = pkgs.stdenv.mkDerivation {
            pname = "deno";
            version = denoVersion;
            src = pkgs.fetchPypi {
              pname = "deno";
              version = denoVersion;
              format = "wheel";
              dist = "py3";
              python = "py3";
              inherit (wheel) platform sha256;
            };
            nativeBuildInputs = [ pkgs.unzip ] ++ onLinux [ pkgs.autoPatchelfHook ];
            buildInputs = onLinux [ pkgs.stdenv.cc.cc.lib ];
            unpackPhase = "unzip -q $src";
            installPhase = "install -Dm755 deno-${denoVersion}.data/scripts/deno $out/bin/deno";
            dontStrip = true;
          };
        in
        {
          default = pkgs.mkShell {
            packages = [ pkgs.python313 deno pkgs.git pkgs.tmux pkgs.nodejs_22 pkgs.docker-client ];
            shellHook = ''
              if venv=$(bash ${self}/scripts/nix-venv ${self} ${pkgs.python313} ${deno} ${pkgs.ruff}); then
                source "$venv/bin/activate"
              fi
            '';
          };
        };
    in
    {
      devShells = builtins.mapAttrs shellFor denoWheels;
    };
}
