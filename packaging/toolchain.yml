# What the release wheel is built with. A change of library belongs in third-party-notices.txt too.
channels: [conda-forge]
dependencies:
  - gcc_linux-64=13.4
  - gxx_linux-64=13.4
  - sysroot_linux-64=2.28
  - cli11=2.3.2
  - fmt=9.1.0
  - isa-l=2.32.1
  - libboost-headers=1.91.0
  - libsqlite=3.54.1
  - nlohmann_json=3.12.0
  - re2=2020.06.01 # later builds have no static library
  - simdjson=4.6.11
  - zstd-static=1.5.7
