import os
import urllib.request


def checkout():
    return urllib.request.urlopen(os.environ["PRICES"]).read()


def app(environ, start_response):
    start_response("200 OK", [])
    return [b"" if environ["PATH_INFO"] == "/health" else checkout()]


def tornado_app():
    import tornado.web

    class Handler(tornado.web.RequestHandler):
        def get(self, path):
            self.write(b"" if path == "health" else checkout())

    return tornado.web.Application([("/(.*)", Handler)])
