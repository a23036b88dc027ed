# The stallmeter command and the libraries that it loads: no shell and no package manager.

FROM debian:bookworm-slim AS build
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      g++ cmake ninja-build libabsl-dev libcivetweb-dev libcli11-dev libisal-dev \
      libprotozero-dev libyaml-cpp-dev nlohmann-json3-dev
COPY . /src
RUN cmake -S /src -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release -DSTALLMETER_BUILD_TESTS=OFF \
 && cmake --build /build --parallel "$(nproc)" \
 && cmake --install /build --prefix /install --strip
RUN install -D /install/bin/stallmeter /image/usr/bin/stallmeter \
 && install -D --mode=644 /src/LICENSE /image/usr/share/doc/stallmeter/LICENSE \
 && for library in $(ldd /image/usr/bin/stallmeter | grep -o '/[^ ]*'); do \
      install -D "$library" "/image/usr$library" \
      && package=$(dpkg --search "*/$(basename "$(realpath "$library")")" | head -1 | cut -d: -f1) \
      && cp --parents --dereference "/usr/share/doc/$package/copyright" /image || exit; \
    done \
 && cp -r --parents /usr/share/common-licenses /image \
 && for folder in /image/usr/lib*; do ln -s "usr/${folder##*/}" /image/; done

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 10464
ENTRYPOINT ["/usr/bin/stallmeter"]
CMD ["demo", "/usr/lib", "--listen", "0.0.0.0:10464"]
