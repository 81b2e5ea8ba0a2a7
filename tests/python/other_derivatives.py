"""Ways to differentiate a scalar function `f` at `x`, other than one backward pass."""

import torch
from torch.autograd import forward_ad, functional
from torch.func import grad, hessian, jacfwd, jvp, vmap


def dual(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x))).tangent


def dual_without_gradients(f, x):
    with torch.no_grad():
        return dual(f, x.clone().requires_grad_())


def dual_in_compiled_code(f, x):
    torch.compiler.reset()
    return dual(torch.compile(f, backend="aot_eager"), x)


def outer_jvp(f, x):
    one = x.new_ones(())
    return jvp(lambda each: jvp(lambda scale: scale * f(each), (one,), (one,))[1], (x,), (x,))


def outer_jacfwd(f, x):
    return jacfwd(lambda each: jacfwd(lambda scale: scale * f(each))(x.new_ones(())))(x)


def jvp_of_vmap(f, x):
    return jvp(vmap(f), (x[None],), (x[None],))


def jvp_around_grad(f, x):
    return jvp(lambda each: grad(lambda scale: scale * f(each))(x.new_ones(())), (x,), (x,))


def forward_over_reverse(f, x):
    x, one = x.clone().requires_grad_(), x.new_ones(())
    with forward_ad.dual_level():
        [gradient] = torch.autograd.grad(f(x), x, forward_ad.make_dual(one, one))
        return forward_ad.unpack_dual(gradient).tangent


def gradient_penalty(f, x):
    x = x.clone().requires_grad_()
    [gradient] = torch.autograd.grad(f(x), x, create_graph=True)
    (gradient.sum() + x.sum()).backward()
    return x.grad


def hessian_by_transforms(f, x):
    return hessian(f)(x)


ROUTES = [
    dual,
    dual_without_gradients,
    dual_in_compiled_code,
    outer_jvp,
    outer_jacfwd,
    jvp_of_vmap,
    jvp_around_grad,
    forward_over_reverse,
    gradient_penalty,
    hessian_by_transforms,
    functional.hessian,
]
