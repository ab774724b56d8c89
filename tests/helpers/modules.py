"""Introspection of the product's modules."""

import importlib
import inspect
import pkgutil

import edge
import trainer


def list_product_classes():
    """Import every module of `edge` and `trainer`, and return the classes that they define."""
    classes = []
    for package in (edge, trainer):
        for module_info in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if module_info.name.endswith("__main__"):
                continue
            module = importlib.import_module(module_info.name)
            classes += [
                member
                for _, member in inspect.getmembers(module, inspect.isclass)
                if member.__module__ == module.__name__
            ]
    return classes
