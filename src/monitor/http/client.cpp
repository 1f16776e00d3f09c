#include "monitor/http/client.h"

#include <curl/curl.h>

#include <memory>

#include "base/errors.h"

namespace lockstep::monitor {
namespace {

constexpr size_t longest_body = size_t{16} << 20;

size_t append(char* bytes, size_t /*one*/, size_t size, void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + size > longest_body) return 0;
  body.append(bytes, size);
  return size;
}

}  // namespace

Fetched fetch(Address listen, std::string_view path) {
  if (listen.host == "0.0.0.0" || listen.host == "::") listen.host = "127.0.0.1";
  const std::string url = fmt::format("http://{}{}", listen.text(), path);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  Fetched fetched;
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 5L);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &fetched.body);
  if (const CURLcode result = curl_easy_perform(curl.get()); result != CURLE_OK) {
    throw unavailable("no answer from {} ({}): is lockstep running, with that http.listen?",
                      listen.text(), curl_easy_strerror(result));
  }
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &fetched.status);
  return fetched;
}

}  // namespace lockstep::monitor
